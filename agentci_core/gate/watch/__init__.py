"""Drift: scheduled runs of one branch, held to a reference that pushes do not lower."""
