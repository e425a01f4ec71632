"""Loads a suite: its config, its scenarios and their checks. Every mistake is reported with file, line and fix.

Read `load` first. It reads the config (`config`), finds the files (`discovery`), parses them (`readers`) and builds a
case from each scenario (`cases`).
"""
