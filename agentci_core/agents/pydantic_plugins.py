"""Keeps third-party pydantic plugins out of AgentCI's process, while the agent's processes keep theirs.

Logfire's plugin takes 0.2 s to load, and may record everything that AgentCI validates.
"""

import os
from collections.abc import Mapping

_DISABLE = "PYDANTIC_DISABLE_PLUGINS"
_USERS_VALUE = "AGENTCI_USERS_PYDANTIC_DISABLE_PLUGINS"


def disable_pydantic_plugins() -> None:
    """Disables the plugins in this process, and saves the user's own setting. Call it before any model is built."""
    os.environ.setdefault(_USERS_VALUE, os.environ.get(_DISABLE, ""))  # a parent AgentCI may have saved it already
    os.environ[_DISABLE] = "__all__"


def with_users_pydantic_plugins(environ: Mapping[str, str]) -> dict[str, str]:
    """Copies an environment for the user's code, with the setting that `disable_pydantic_plugins` replaced."""
    restored = dict(environ)
    if users_value := restored.pop(_USERS_VALUE, None):
        restored[_DISABLE] = users_value
    elif users_value is not None:
        restored.pop(_DISABLE, None)
    return restored
