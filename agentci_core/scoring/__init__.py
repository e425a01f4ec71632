"""Turns an agent's answer into scores. Read `scorer` first, then `checks.run` and `judges.judging`."""
