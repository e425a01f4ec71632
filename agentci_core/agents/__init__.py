"""Calls the agent under test, from AgentCI's own process. `agentci_core.runtime` is the part inside the agent's.

Read `agent.py` first, for the interface that the engine uses, and then `connect.py`, which opens a suite's agent.

To add a kind of agent, give it a key in `model/config.py` (a field, listed in `AGENT_KINDS`), and then:

1. Write one class, such as `command_agent.CommandAgent`. Its `attempt` sends one turn, and returns an `Answer`, or
   `Unavailable` if the failure is not the agent's. Its class method `open` takes an `AgentSetup`, and returns
   `RetryingAgent(with_mocks(agent.attempt, ...))`, which adds retries, conversations and the checks on mocks.
2. Add one line to `_KINDS` in `connect.py`.
"""
