"""Plumbing that every package may use: errors, files, git, retries, patterns and safe text. Read `errors` first."""
