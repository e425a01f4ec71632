"""Every run that this machine and the configured store have, for `history` and the dashboard."""
