agent_entry: agent.py
scenarios_path: [scenarios.yml, sheet.csv]
checks: [{type: no_secrets}]
judges: {models: [gpt-4o-mini]}
