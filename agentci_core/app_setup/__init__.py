"""Registers and verifies the optional GitHub App, for `agentci app`. The App itself is in `lambda/`.

Read `stack` first, then `manifest`, which registers the App, and `verify`.
"""
