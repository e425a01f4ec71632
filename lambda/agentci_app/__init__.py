"""The GitHub App, one AWS Lambda function. It owns the check and stores baselines, and never runs a repository's code.

Start with `function`. A request goes to `web`. A webhook is queued by `webhook`, and later `tasks` gives it to a module
in `handlers`, which drives the state machine in `checks`. `api` serves baselines and runs to workflows.
"""
