"""A run as a page: the one-file report, whose views the dashboard also shows."""
