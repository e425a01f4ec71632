"""Runs an agent that is any program, with the request in its arguments or on standard input."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence

from agentci_core.agents.agent import Agent, Conversation, request_for
from agentci_core.agents.answers import TOO_LARGE, crashed, timed_out
from agentci_core.agents.carried.results import with_carried
from agentci_core.agents.conversations import RetryingAgent
from agentci_core.agents.cost import with_traffic_cost
from agentci_core.agents.failures import Raised
from agentci_core.agents.interpreter import find_python
from agentci_core.agents.mocking import require_mock_support, with_mocks
from agentci_core.agents.processes import Launcher, Process
from agentci_core.agents.provider_errors import FULL_DISK, Unavailable
from agentci_core.agents.setup import AgentSetup, drop_stale_bytecode
from agentci_core.agents.streams import read_output
from agentci_core.agents.templates import fill_command, names_in
from agentci_core.agents.traffic import Traffic
from agentci_core.agents.traffic_log import TrafficLog
from agentci_core.llm.ledger import Ledger
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer
from agentci_core.support.errors import InputError

_UNCAUGHT = re.compile(r"^\s*(?:\[cause\]: )?(?:\w+\.)*(\w*(?:Error|Exception))\b:?(.*)", re.MULTILINE)
# How shells, Python and Node say that the program itself, or something that it imports, is not there.
_NOT_STARTED = re.compile(
    r"can't open file|No module named|Cannot find (module|package)|cannot open \S+: No such file"
    r"|^SyntaxError: (?!.*JSON)",
    re.MULTILINE,
)
_SHELL_COULD_NOT_RUN = (126, 127)
_LONGEST_ARGUMENT = 131_071
"""Linux's limit, in bytes."""
_NO_ARGUMENT = (
    "The input cannot be a command's argument, since it is over 128 kB or holds a NUL. Take the slot out of "
    "`agent_command`, and read the request from standard input."
)


class CommandAgent:
    """Starts the program once for each turn."""

    def __init__(
        self, command: Sequence[str], launcher: Launcher, logs: Iterator[TrafficLog], timeout: float, ledger: Ledger
    ) -> None:
        self._command, self._launcher, self._logs, self._timeout = command, launcher, logs, timeout
        self._ledger, self._has_answered = ledger, False
        # Coding CLIs add their standard input to the prompt.
        self._reads_request = names_in(list(command)).isdisjoint(("input", "messages"))

    @classmethod
    async def open(cls, setup: AgentSetup) -> Agent:
        config = setup.suite.config
        assert config.agent_command
        require_mock_support(setup.suite)
        launcher, logs = await setup.open_launcher(find_python(setup.suite), capture=config.capture)
        drop_stale_bytecode(launcher.folder)
        agent = cls(config.agent_command, launcher, logs, config.timeout, setup.models.ledger)
        return RetryingAgent(with_mocks(agent.attempt, intercepted=False), states=setup.states())

    async def attempt(self, scenario: Scenario, conversation: Conversation) -> Answer | Unavailable:
        """Runs one turn, and uses the program's model traffic to decide whose fault a failure is."""
        timeout, log = scenario.timeout or self._timeout, next(self._logs)
        state, command = conversation.state, self._command
        request = request_for(scenario, conversation.id, state)
        filled = fill_command(
            state.resolved(command) if state else command,
            {"files": []} | request | {"input": scenario.prompt, "root": str(self._launcher.folder)},
        )
        if any("\0" in word or len(word.encode(errors="replace")) > _LONGEST_ARGUMENT for word in filled):
            return Unavailable(_NO_ARGUMENT, transient=False)
        collector = log.start_collecting(conversation)
        with tempfile.TemporaryFile() as stdin:  # a file, so that a program that never reads it blocks nothing
            if self._reads_request:
                stdin.write(json.dumps(request).encode() + b"\n")
                stdin.seek(0)
            started = time.perf_counter()
            environ = {**log.environ, **(state.environ if state else {})}
            process = self._launcher.start(
                filled, stdin=stdin, stdout="keep", environ=environ, folder=state.folder if state else None
            )
        try:
            ended = await process.ends_within(timeout)
            latency_ms = (time.perf_counter() - started) * 1000
        finally:
            if not process.exit.done():
                process.kill()
            traffic = log.collect(collector)
            log.delete()
        result = self._result(process, traffic, latency_ms, timeout, ended=ended)
        if isinstance(result, Answer) and result.outcome == "answered" and process.log:  # a crash's error has it
            result = result.model_copy(update={"log": process.last_words()})
        return with_traffic_cost(with_carried(result, traffic, self._ledger), traffic, self._ledger)

    def _result(
        self, process: Process, traffic: Traffic, latency_ms: float, timeout: float, *, ended: bool
    ) -> Answer | Unavailable:
        if process.overflowed:
            return crashed(f"The agent {TOO_LARGE}.", latency_ms)
        if not ended:
            error = f"The agent {timed_out(timeout)}.\n{process.last_words()}".strip()
            return traffic.settle(crashed(error, latency_ms), timed_out=True)
        if process.exit.result():
            uncaught = [Raised([name], message) for name, message in _UNCAUGHT.findall(process.last_words())[-1:]]
            return traffic.settle(self._failure(process, latency_ms), uncaught)
        self._has_answered = True
        output = process.output.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        return traffic.settle(*read_output(output, latency_ms, self._ledger))

    def _failure(self, process: Process, latency_ms: float) -> Answer | Unavailable:
        """Interprets an exit code other than 0. Raises InputError if the program could not even start."""
        code, stderr, error = process.exit.result(), process.last_words(), f"The agent {process.ending()}"
        if code in (os.EX_TEMPFAIL, os.EX_NOPERM):
            return Unavailable(error, transient=code == os.EX_TEMPFAIL)
        if FULL_DISK.search(stderr):
            return Unavailable(error, transient=False)
        if not self._has_answered and (code in _SHELL_COULD_NOT_RUN or _NOT_STARTED.search(stderr)):
            raise InputError(
                f"agent_command cannot start: it {process.ending()}",
                fix="Make the command work when it is run in the config's folder.",
            )
        return crashed(error, latency_ms)
