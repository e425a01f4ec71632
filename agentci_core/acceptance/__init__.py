"""Accepting a regression: the `/agentci accept` command, what it covers, and how it changes a verdict.

Read in the order of events. `blockers` measures what makes a run red. `commands` parses the comment, and `replies`
answers it and stores the acceptance in the reply. `coverage` checks that a later run is no worse than what was
accepted. `apply` marks a finished run, `waivers` steers a run in progress, and `merged` lowers the accepted level
after the merge.
"""
