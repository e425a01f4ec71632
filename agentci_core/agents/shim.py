"""Puts the start-up shim on PYTHONPATH, so that every Python process below installs the worker's hooks."""

import os
from collections.abc import Mapping
from pathlib import Path

from agentci_core import runtime

SHIM = Path(runtime.__file__).with_name("shim")


def with_shim(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns `environ` with the shim first on PYTHONPATH, and only once. `runtime/startup.py` chooses the hooks."""
    others = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    return {**environ, "PYTHONPATH": os.pathsep.join([str(SHIM), *(each for each in others if each != str(SHIM))])}
