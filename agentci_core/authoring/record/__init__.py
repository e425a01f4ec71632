"""Turns the agent's calls in the user's own tests into scenarios, for `agentci record`.

Read `command` first, which runs the tests. Then `episodes` interprets the calls, and `scenarios` drafts the result.
"""
