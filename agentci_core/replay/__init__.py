"""Records the model calls of a trial, and answers a later trial from them.

Start with `recorder.py` and `player.py`. docs/internals/replay.md says why an equal request cannot hide a change.
"""
