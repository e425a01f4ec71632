"""Writes scenarios for the user: `init`, `record`, `ingest`, `generate` and `importers` each serve one command.

Read `scenario_file` first, through which they save scenarios. Then read `drafts`, which turns a real call of the agent
into a scenario, for both `record` and `ingest`.
"""
