"""Answers the worker's child processes, so that their tool calls are mocked and recorded like its own."""

from __future__ import annotations

import _thread
import functools
import json
import os
import re
import socket
from contextlib import suppress

from .. import MOCKS_VARIABLE, tracing
from ..serialization import encode
from . import before_trials, mcp, parent, screening
from .calls import CALLED, running_tool
from .responses import UnmockedCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .toolbox import Toolbox

_SHIM = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "shim")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
_DROPPING_VARIABLES = ("sudo", "doas", "su", "ssh", "docker", "podman", "kubectl")
_UNRECORDED = "A tool was called in a child process, where `record` cannot follow it. Add its mock yourself."
_UNTIED = "A child process called a tool while several trials shared the agent's process. Set `isolate: true`."


def listen(toolbox: Toolbox) -> None:
    """Starts to answer this process's children, on a loopback port that only they have the token for."""
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen(socket.SOMAXCONN)
    parent.WORKER.update(pid=os.getpid(), port=server.getsockname()[1], token=os.urandom(16).hex())
    os.register_at_fork(after_in_child=server.close)

    def accept() -> None:
        with suppress(OSError):  # the agent has closed all descriptors
            while True:
                _thread.start_new_thread(_serve, (server.accept()[0], toolbox))

    _thread.start_new_thread(accept, ())


def announce(names: list[str], places: dict[Any, str]) -> None:
    """Tells the Python processes that start from now on where the worker listens, and which functions are tools."""
    os.environ[MOCKS_VARIABLE] = json.dumps({"worker": parent.WORKER, "names": names, "places": [*places.items()]})


def is_announced() -> bool:
    return MOCKS_VARIABLE in os.environ


def follow_subprocesses(subprocess: Any) -> None:
    """Keeps the shim in a child that is given its own variables, as an MCP server is."""
    construct = subprocess.Popen.__init__

    @functools.wraps(construct)
    def start(process: Any, args: Any, *more: Any, env: Any = None, **options: Any) -> None:
        if not running_tool() and (option := _way_around_the_shim(args)):
            screening.stop_if_mocked(
                f"The agent was stopped before it started Python with {option}, where no mock reaches. "
                "Leave that out, or start it inside a tool that has `real: true`."
            )
        given = {os.fsdecode(name): value for name, value in (os.environ if env is None else env).items()}
        paths = list(filter(None, os.fsdecode(given.get("PYTHONPATH", "")).split(os.pathsep)))
        if not any(os.path.realpath(path) == os.path.realpath(_SHIM) for path in paths):
            given["PYTHONPATH"] = os.pathsep.join([_SHIM, *paths])
        construct(process, args, *more, env={**given, MOCKS_VARIABLE: announced()}, **options)

    def announced(first: str = os.environ[MOCKS_VARIABLE]) -> str:
        return os.environ.get(MOCKS_VARIABLE, first)

    subprocess.Popen.__init__ = start


def _way_around_the_shim(command: Any) -> str | None:
    """Returns the option or the program with which a command would start a Python that has no shim, or None."""
    parts = command if isinstance(command, (list, tuple)) else [command]
    words = [word.strip("\"'") for part in parts for word in str(part).split()]  # a part may be a shell's command
    programs = [os.path.basename(word) for word in words]
    python = next((index for index, program in enumerate(programs) if _PYTHON.fullmatch(program)), None)
    if python is None:
        return None
    for index, program in enumerate(programs[:python]):
        if program in _DROPPING_VARIABLES:
            return program
        if program == "env" and words[index + 1] in ("-", "-i", "--ignore-environment"):
            return f"env {words[index + 1]}"
    for word in words[python + 1 :]:
        if not word.startswith("-") or word.startswith(("-c", "-m")):
            break
        if re.match(r"-[bBdOqsuvP]*[IES]", word):
            return word
    return None


def _serve(connection: socket.socket, toolbox: Toolbox) -> None:
    def answer(**fields: Any) -> None:
        connection.sendall(encode(fields).encode() + b"\n")

    with suppress(OSError, ValueError), connection, connection.makefile("rb") as lines:
        question = json.loads(lines.readline())
        if not isinstance(question, dict) or question.get("token") != parent.WORKER["token"]:
            return
        candidates = _trials_for(question["trace"])
        if "call" in question:
            call, step = question["call"], None
            if not toolbox.is_tool(call["name"], call["place"]) or (candidates[1:] and call["name"] in mcp.SENT):
                answer(response=None)
            elif len(candidates) == 1 and "recording" not in candidates[0].extras:
                step = candidates[0].tool_started(call["name"], call["arguments"])
                answer(**_response(candidates[0], call))
            else:
                before_trials.check(call["name"])
                answer(**_response_without_trial(candidates))
            ending = json.loads(lines.readline())
            if step:
                candidates[0].tool_ended(step, ending.get("result"), ending.get("error"))
        elif "stop" in question:
            screening.stop_trials(candidates, question["stop"])
        else:
            screening.check_request(candidates, question["asked"], question["reach"], question["work"])
        answer()


def _trials_for(inherited: int | None) -> list[tracing.Trace]:
    """Returns the running trials that a child may be working for.

    A fork works for the trial that forked it. But a pool's process may serve others, so it is not trusted to be
    unmocked while any trial has mocks.
    """
    running = tracing.running()
    return [trace for trace in running if id(trace) == inherited and "mocks" in trace.extras] or running


def _response(trace: tracing.Trace, call: dict[str, Any]) -> dict[str, Any]:
    CALLED.add(call["name"])
    mocks = trace.extras.get("mocks")
    try:
        return {"response": mocks and mocks.response(call["name"], {**call["defaults"], **call["arguments"]})}
    except UnmockedCall as error:
        return {"refused": str(error)}


def _response_without_trial(candidates: list[tracing.Trace]) -> dict[str, Any]:
    for trace in candidates:
        trace.doubt(_UNRECORDED if "recording" in trace.extras else _UNTIED, "tool")
        if "mocks" in trace.extras:
            trace.extras["mocks"].refuse(_UNTIED)
    return {"refused": _UNTIED} if screening.may_be_mocked(candidates) else {"response": None}
