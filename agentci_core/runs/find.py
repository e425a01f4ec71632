"""Finds a stored run by the name that a user gives it."""

import re

from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.runs.log import UnknownRun, read_run
from agentci_core.runs.remote import open_remote_runs


def find_run(suite: Suite, name: str) -> Run:
    """Reads a run from this machine, or else by its id from the bucket or the App. `last` is always local."""
    try:
        return read_run(suite.root, name)
    except UnknownRun:
        address = suite.config.baselines.app_bucket or suite.config.baselines.address
        if not (address and re.fullmatch(r"\d[\da-f-]*", name)):
            raise
    from agentci_core.runs.remote import read_remote_run

    return read_remote_run(open_remote_runs(address), name, address)
