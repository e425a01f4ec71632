"""The drift watch: scheduled runs that compare the default branch with a reference that pushes do not lower.

Read `watch` first, which loads the reference and keeps the GitHub issue (`issue`, `issue_text`). Between those two
steps the engine runs `mode`, which goes through these modules:

1. `reference` fits the stored state to today's suite, and applies acceptances and proved gains.
2. `planner` asks for trials. It tests single scenarios with the gate's rules, and the suite with `suite_test`.
3. `update_state` works out what the next run needs to know, and `findings` builds this run's report.

The suite has a test of its own because no base commit can run beside it. Only earlier runs can show how much a whole
run varies. The terms are those of the `gate` package.
"""
