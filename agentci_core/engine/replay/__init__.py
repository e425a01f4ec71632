"""Runs the agent on recorded replies before the gate's first round, and records the replies of a baseline's trials.

`replayer.py` replays recordings, in the rounds of `trials.py`. `evaluation.py` uses it for a change, and `recording.py`
for a baseline. `explaining.py` finds the lines that differ.
Matching a request with a recording is the job of the package `agentci_core.replay`.
"""
