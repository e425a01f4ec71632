"""Baselines: how one is built from a run, which one a commit is compared with, and the stores that keep them."""
