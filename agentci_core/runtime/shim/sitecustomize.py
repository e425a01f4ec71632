"""Installs the worker's hooks in any Python process that has this folder on PYTHONPATH.

Python imports `sitecustomize` at start-up. The user's own file of that name still runs, after this one.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_users_path = [entry for entry in sys.path if entry != _here]

if sys.version_info[:2] >= (3, 9):  # noqa: UP036 - a command may start any Python
    # PYTHONPATH may hold a json.py or a types.py of the user's.
    _stdlib = os.path.dirname(os.__file__)
    sys.path[:] = _users_path[_users_path.index(_stdlib) :] if _stdlib in _users_path else _users_path
    try:
        import importlib.util

        # start.py uses the same name, so that a worker has one copy of each hook.
        _file = os.path.join(os.path.dirname(_here), "__init__.py")
        _spec = importlib.util.spec_from_file_location("_agentci_worker", _file)
        assert _spec
        assert _spec.loader
        _spec.loader.exec_module(sys.modules.setdefault(_spec.name, importlib.util.module_from_spec(_spec)))
        importlib.import_module("_agentci_worker.startup").install_hooks()
    finally:
        sys.path[:] = _users_path

sys.path[:] = _users_path
_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # type: ignore[import-not-found,unused-ignore]  # noqa: F401
except ImportError as _error:
    sys.modules["sitecustomize"] = _ours
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
