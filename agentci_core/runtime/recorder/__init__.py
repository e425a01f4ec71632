"""Runs inside the command of `agentci record`, and sends each top-level call of the agent to AgentCI.

Read `definition_hook.py` first, and then `agent.py` and `recorded_call.py`.
"""

SETTINGS_VARIABLE = "AGENTCI_RECORD"
