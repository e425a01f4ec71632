"""Has a model write scenarios for the rules of a system prompt or policy, for `agentci generate`.

Read `writer` first. `rules` finds the rules, `plan` spreads the scenarios over them, and `request` has the prompt.
"""
