"""Lists, searches and summarises the runs on this machine and in the configured store.

`agentci history` and the dashboard are built on it. Read `catalog.py` first: it merges the sources (`local_logs.py`,
`shared_runs.py`, `git_baselines.py`) and keeps the SQLite index (`index.py`) up to date.
"""
