"""One module for each webhook event that the App acts on. Importing a module registers its handlers with `router`."""

from agentci_app.handlers import accept, buttons, merge_group, pull_request, workflow_run
from agentci_app.router import HANDLERS

__all__ = ["HANDLERS", "accept", "buttons", "merge_group", "pull_request", "workflow_run"]
