"""Intercepts a Python agent's tools, so that mocks answer them and no real tool runs.

Read `toolbox.py` first. `finding` and `dispatch` decide which function is a tool, `functions` and `langchain` intercept
it, and `calls` answers each call. `screening` stops the agent when a model asks for a tool that no mock reaches.
`children`, `child_start` and `parent` extend all this to child processes.
"""
