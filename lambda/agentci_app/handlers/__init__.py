"""One module for each thing that the App does on a webhook. Importing it registers it."""

from agentci_app.handlers import accept, buttons, merge_group, pull_request, workflow_run
from agentci_app.router import BEHAVIOURS

__all__ = ["BEHAVIOURS", "accept", "buttons", "merge_group", "pull_request", "workflow_run"]
