"""Gives each trial its own state: a fresh workspace, and the suite's set-up and teardown.

`trial_state.py` has the order of events, `workspace.py` the copy, and `changes.py` the diff.
"""
