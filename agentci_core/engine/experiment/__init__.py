"""Runs an experiment: several variants of an agent side by side, each in a session of its own.

Read `running` first. `gate/experiment.py` plans the rounds, `results` builds the report's data, and `no_effect` notices
a variant that seems to change nothing.
"""
