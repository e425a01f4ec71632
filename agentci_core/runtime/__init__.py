"""The program that runs the user's functions in the user's interpreter: Python 3.9 or later, standard library only.

It exchanges lines of JSON with AgentCI on a socket of its own. docs/agents.md has the protocol.
"""

PROTOCOL = 1
AUDIT_VARIABLE = "AGENTCI_LOG_OPENS_TO"
TRAFFIC_VARIABLE = "AGENTCI_LOG_TRAFFIC_TO"
MOCKS_VARIABLE = "AGENTCI_MOCKS"
TRIAL_HEADER = "x-agentci-trial"
