"""Reads a repository without running it, and writes the files of a first suite, for `agentci init`.

Read `survey` first, which finds the agent. Then read `plan`, which decides what to write.
"""
