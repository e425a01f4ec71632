"""Runs the user's command with the recorder in each of its Python processes."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from agentci_core.agents.answers import storable
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.python_agent import locate_entry
from agentci_core.agents.shim import with_shim
from agentci_core.model.suite import Suite
from agentci_core.runtime import recorder
from agentci_core.support.errors import InputError
from agentci_core.support.temp_folders import scratch_folder

RawCall = dict[str, Any]
"""One call of the agent, as `runtime.recorder` sends it. Nothing in it is redacted."""

_END = b"end\n"


def run_recorded(suite: Suite, command: Sequence[str]) -> tuple[int, list[RawCall]]:
    """Runs the command.

    Returns its exit status, negative for a signal, and the agent's calls in the order they began.
    """
    config = suite.config
    if not config.agent_entry:
        why = "Only a Python agent can be recorded, and none is named."
        raise InputError(why, fix="Set `agent_entry`, or pass --agent FILE:FUNCTION.", file=suite.config_file)
    with scratch_folder() as folder:
        pipe, lock = Path(folder, "pipe"), Path(folder, "lock")
        os.mkfifo(pipe)
        lock.touch()
        settings = config.model_dump(include={"agent_input", "capture", "tools"}) | {
            "entry": locate_entry(suite, config.agent_entry),
            "function": config.agent_function,
            "root": str(suite.root.resolve()),
            "pipe": str(pipe),
            "lock": str(lock),
        }
        environ = with_shim(activated(find_python(suite), os.environ))
        environ[recorder.SETTINGS_VARIABLE] = json.dumps(settings)
        environ.pop("PYTEST_CURRENT_TEST", None)  # only the command's own tests name a call
        # Open for writing too, so that the pipe does not end whenever one of the command's processes closes it.
        with os.fdopen(os.open(pipe, os.O_RDWR), "rb") as lines, ThreadPoolExecutor(1) as reader:
            calls = reader.submit(_read, lines)
            try:
                status = _run(command, environ)
            finally:
                os.write(lines.fileno(), b"\n" + _END)
            return status, sorted(calls.result(), key=lambda call: call["started"])


def _read(lines: BinaryIO) -> list[RawCall]:
    calls = []
    for line in iter(lines.readline, _END):
        with suppress(ValueError, RecursionError):  # empty, or cut short by a kill
            calls.append(storable(json.loads(line)))
    return calls


def _run(command: Sequence[str], environ: dict[str, str]) -> int:
    """Runs the command and passes signals on to it, so that AgentCI survives to write what was recorded."""
    try:
        process = subprocess.Popen(command, env=environ)
    except OSError as error:
        fix = "Give a program and its arguments, as in `agentci record -- python -m pytest`."
        raise InputError(f"Cannot run {command[0]!r}: {error.strerror}.", fix=fix) from error

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not _is_in_foreground():  # a terminal's Ctrl-C has reached it already
            process.send_signal(number)

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            restore.callback(signal.signal, number, signal.signal(number, pass_on))
        return process.wait()


def _is_in_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
