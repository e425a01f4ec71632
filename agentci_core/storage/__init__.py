"""Connections to where baselines and runs are kept: an S3 bucket, or the App's API."""
