"""Runs jobs: calls the agent, scores its answers, and asks the gate what to run next.

Read `job.py` first. It opens a `session`, starts a `mode`, and loops over `rounds`, whose trials the `runner` makes.
"""
