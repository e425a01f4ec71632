"""Baselines: how one is built from a run, which one a commit is compared with, and the stores that keep them.

`store.py` has the interface of a store, `lookup.py` chooses a baseline, and `recording.py` makes the next one.
"""
