"""Intercepts a Python agent's tools, so that mocks answer them and no real tool runs.

Read `toolbox.py` first. `finding` and `dispatch` decide which function is a tool, `functions` and `langchain` intercept
it, and `calls` answers each call. `screening` stops the agent when a model asks for a tool that no mock reaches.
`hosted` finds the tools that a provider would run, and `branches`, `harmless` and `source` the real work in an `if`.
`importing` and `before_trials` guard the agent's import.
`children`, `child_start` and `parent` extend all this to child processes.
"""
