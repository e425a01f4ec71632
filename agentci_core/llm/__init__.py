"""Calls models for judges and other roles, with rate limits, retries, a cache and a budget. Read `models` first.

A request goes from `models` through `client` and `circuit_breaker` to a transport, `http` or `litellm_process`.
"""
