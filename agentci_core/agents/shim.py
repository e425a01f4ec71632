"""Puts the start-up shim on PYTHONPATH, and a preload in NODE_OPTIONS, so that every process below loads them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from agentci_core import runtime

SHIM = Path(runtime.__file__).with_name("shim")


def with_shim(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns `environ` with the shim first on PYTHONPATH, and only once. `runtime/startup.py` chooses the hooks."""
    others = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    return {**environ, "PYTHONPATH": os.pathsep.join([str(SHIM), *(each for each in others if each != str(SHIM))])}


def with_preload(environ: Mapping[str, str], script: str) -> dict[str, str]:
    """Returns `environ` with a script of the shim's folder loaded by Node.js, before any that the user has named."""
    option, others = f"--require {json.dumps(str(SHIM / script), ensure_ascii=False)}", environ.get("NODE_OPTIONS", "")
    return {**environ, "NODE_OPTIONS": others if option in others else f"{option} {others}".strip()}
