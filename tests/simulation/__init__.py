"""Simulates pull requests, pushes and months of the drift watch, for the tests and the benchmarks."""
