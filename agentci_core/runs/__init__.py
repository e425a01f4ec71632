"""Runs: the log that each one writes, its copies in a shared store, and the history of them all.

Read `log.py` first.
"""
