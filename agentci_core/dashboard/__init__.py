"""The pages and the API that `agentci dashboard` serves."""
