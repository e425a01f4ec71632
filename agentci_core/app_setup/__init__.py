"""What `agentci app` does."""
