"""promptfoo: a config, or a file of its tests."""
