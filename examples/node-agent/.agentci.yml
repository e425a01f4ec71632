name: node-agent
agent_command: [node, agent.mjs]
follows_mocks: true
scenarios_path: scenarios.yml
checks:
  - {type: no_loop}
  - type: valid_arguments
    tool: book_table
    schema:
      required: [time, guests]
      properties: {guests: {type: integer, minimum: 1}}
