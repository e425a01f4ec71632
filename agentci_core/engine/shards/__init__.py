"""Spreads one run over several machines: shards run the planned trials, and the merge does all the rest.

The order is `plan.py`, `run_shard.py` and `merge.py`.
"""
