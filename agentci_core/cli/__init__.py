"""The `agentci` command. Each subcommand's module turns arguments into a call, and the result into output.

Read `main` first, then `eval`. `options`, `output`, `sharding` and `writing` hold what several commands share. The
commands' docstrings and `help` texts are written for users, and the reference in the docs is generated from them.
"""
