"""Reads an agent's model traffic. The hooks under each HTTP library hand their bytes to an `exchange.Exchange`.

This package reports facts: what was asked, and what came back. AgentCI's own process decides whose fault a failure is.
"""
