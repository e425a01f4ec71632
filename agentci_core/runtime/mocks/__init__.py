"""Stands between a Python agent and its tools."""
