"""Parses YAML, JSON and CSV into values that remember where they were written. Read `source` first."""
