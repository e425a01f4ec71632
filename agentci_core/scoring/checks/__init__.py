"""The checks that need no model.

Read `base` for the interface, `registry` for the list and `run` for how they score.
"""
