"""Measures judges against labels that people gave. Read `calibrate` first."""
