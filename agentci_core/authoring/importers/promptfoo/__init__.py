"""Converts a promptfoo config, or a file of its tests. Read `suite` first."""
