"""The API through which a workflow run reads and writes its repository's baselines and runs. Start with `routes`."""
