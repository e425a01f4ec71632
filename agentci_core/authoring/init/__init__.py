"""Reads a repository without running it, and writes the files of a first suite, for `agentci init`.

Read `survey` first, which finds the agent, and `eval_tests`, which finds tests that call one. Then read `plan`,
which decides what to write.
"""
