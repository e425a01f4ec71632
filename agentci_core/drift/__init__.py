"""The drift watch: scheduled runs that hold the default branch to a reference, and the issue that they keep."""
