version: "1"
name: support
agent_entry: agent.py
scenarios_path: scenarios.yml
judges:
  models: [gpt-6-luna]
