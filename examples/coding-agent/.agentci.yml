# For Codex or Gemini CLI, change the next two lines as in docs/workspaces.md.
agent_command: [claude, -p, "{{input}}", --permission-mode, acceptEdits]
model_endpoints: {ANTHROPIC_BASE_URL: "https://api.anthropic.com"}
workspace: fixture
scenarios_path: scenarios.yml
timeout: 300
concurrency: 4
