"""Turns exported traces into scenarios, for `agentci ingest`. Read `exports.py` first.

`records` cuts a file into records, and `containers` and `otel` find the spans in them. `steps` reads each span with
`runtime.traces`, `invocations` groups the steps into calls of the agent, and `scenarios` drafts a scenario for each.
"""
