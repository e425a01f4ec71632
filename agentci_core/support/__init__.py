"""Plumbing that every other package may use: errors, files, git, retries, patterns and plain text."""
