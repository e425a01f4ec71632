"""Reads an agent's model traffic.

Start with `exchange.py`, to which the hooks under each HTTP library hand their bytes.

This package reports facts: what was asked, and what came back. AgentCI's own process decides whose fault a failure is.
"""
