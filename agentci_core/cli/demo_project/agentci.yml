name: demo
agent_entry: agent.py
scenarios_path: scenarios.yaml
replay_hosts: [model.invalid]  # a public provider's host needs no entry
prices:
  demo: {input: 2.5, output: 10}
