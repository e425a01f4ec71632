"""The GitHub Action. It reads the runner's environment, runs the core's job, and reports to GitHub.

Start with `main`. It reads an `ActionContext` (`context`), picks the work for the event (`plan`), does it (`compare`,
`record`, `drift`, `comment_commands` or `fork`), and hands the result to `publish`.
"""
