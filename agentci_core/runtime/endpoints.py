"""Gives a Python process its real base URLs in place of the gateway's, and its children the gateway's again.

The hooks see this process's calls already, and a client may behave differently once its base URL has changed. A child
may be any program. GATEWAY_VARIABLE has a line for each variable that AgentCI changed: its name, the gateway's value,
and the real one if it was set, with tabs between them.
"""

from __future__ import annotations

import os

from . import GATEWAY_VARIABLE
from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_ELSEWHERE = r"\b(docker|podman|nerdctl|kubectl|ssh)\b"


def runs_elsewhere(command: str) -> bool:
    """Tells whether a command may hand its variables to a container or a host that cannot reach our loopback."""
    import re

    return bool(re.search(_ELSEWHERE, command))


def leave_gateway() -> None:
    for name, gateway, real in _changes(os.environ):
        if os.environ.get(name) == gateway:
            if real is None:
                del os.environ[name]
            else:
                os.environ[name] = real
    when_imported("subprocess", _point_children)


def _changes(environ: Mapping[str, str]) -> list[tuple[str, str, str | None]]:
    """Returns each changed variable's name, the gateway's value, and the real one if it was set."""
    lines = (line.split("\t", 2) for line in environ.get(GATEWAY_VARIABLE, "").split("\n"))
    return [(parts[0], parts[1], parts[2] if parts[2:] else None) for parts in lines if parts[1:]]


def _point_children(subprocess: Any) -> None:
    import functools

    construct = subprocess.Popen.__init__

    @functools.wraps(construct)
    def start(process: Any, args: Any, *more: Any, **options: Any) -> None:
        given = os.environ if options.get("env") is None else options["env"]
        pointed = {name: gateway for name, gateway, real in _changes(given) if given.get(name) == real}
        if pointed and len(more) < 10 and not runs_elsewhere(str(args)):  # the tenth would be `env`
            options["env"] = {**given, **pointed}
        construct(process, args, *more, **options)

    subprocess.Popen.__init__ = start
