"""Runs inside the command of `agentci record`, and sends each top-level call of the agent to AgentCI."""

SETTINGS_VARIABLE = "AGENTCI_RECORD"
