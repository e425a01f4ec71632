"""Checks a project's set-up and its judges without running a trial.

Read `status` first. `judges` serves `agentci judge`, and `calibration` serves `agentci calibrate`.
"""
