"""The worker's entry point. It loads this package under a name that no project uses, and adds nothing to sys.path."""

import importlib.util
import os
import sys

if __name__ == "__main__":  # multiprocessing imports this file again in the agent's children
    if sys.version_info[:2] < (3, 9):  # noqa: UP036 - the user chooses this interpreter
        sys.exit("AgentCI needs Python 3.9 or later to run a function, and this is " + sys.version.split()[0] + ".")
    here = os.path.dirname(os.path.realpath(__file__))
    users_path = [entry for entry in sys.path if entry != here]
    # PYTHONPATH may hold a json.py of the user's.
    sys.path[:] = users_path[users_path.index(os.path.dirname(os.__file__)) :]
    spec = importlib.util.spec_from_file_location("_agentci_worker", os.path.join(here, "__init__.py"))
    assert spec
    assert spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    importlib.import_module("_agentci_worker.serving").main(users_path)
