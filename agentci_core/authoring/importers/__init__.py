"""Converts the suites of other tools. One module for each format."""
