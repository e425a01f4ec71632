"""The data types that all other packages share. They hold no logic beyond validation.

What users write is a `Settings`, and what AgentCI stores is a `Record`. Both are in `base.py`.
"""
