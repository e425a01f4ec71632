"""A commit's check, from the webhook that asks for it to its conclusion.

Read `check` (the stored record), then `lifecycle` (the loop that advances it) and `steps` (what each turn does).
"""
