"""Chooses the hooks for a Python process that the shim reached: a command, a service or a child process.

Each hook is switched on by an environment variable, and is imported only then, since every process pays for it.
"""

import os

from . import AUDIT_VARIABLE, GATEWAY_VARIABLE, MOCKS_VARIABLE, PINNED_VARIABLE, TRAFFIC_VARIABLE
from .recorder import SETTINGS_VARIABLE


def install_hooks() -> None:
    if AUDIT_VARIABLE in os.environ:
        from .auditing import log_opens

        log_opens(os.environ[AUDIT_VARIABLE])
    if TRAFFIC_VARIABLE in os.environ:
        from .hooks import hook_traffic

        hook_traffic()
    if GATEWAY_VARIABLE in os.environ:
        from .endpoints import leave_gateway

        leave_gateway()
    if MOCKS_VARIABLE in os.environ:
        from .mocks.child_start import intercept_tools

        intercept_tools()
    if PINNED_VARIABLE in os.environ:
        from .pinning import pin_variables

        pin_variables()
    if SETTINGS_VARIABLE in os.environ:
        from .recorder.definition_hook import install

        install()
