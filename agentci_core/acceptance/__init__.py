"""Accepting a regression: the `/agentci accept` command, what it covers, and how it changes a verdict."""
