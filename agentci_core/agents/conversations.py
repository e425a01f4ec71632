"""Runs one trial's turns with an agent, and retries after a failure that is not the agent's.

A turn is never sent twice, since the agent may remember it. A retry starts the whole conversation again.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from agentci_core.agents.agent import Conversation, ProcessLost, Talk
from agentci_core.agents.answers import crashed
from agentci_core.agents.interception import Interceptor
from agentci_core.agents.provider_errors import RetryBudget, Unavailable
from agentci_core.agents.state.trial_state import States
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer
from agentci_core.support.retry import retry_async

Attempt = Callable[[Scenario, Conversation], Awaitable[Answer | Unavailable]]
Hold = Callable[[Conversation], AbstractAsyncContextManager[object]]
BeginRound = Callable[[Sequence[str]], Awaitable[None]]


class _TurnUnavailable(Exception):
    def __init__(self, failure: Unavailable) -> None:
        self.failure = failure


class RetryingAgent:
    """Builds an `Agent` from a function that tries one turn. It gives `unavailable` once retries have not helped.

    `hold` reserves a process for the length of a conversation. `states` prepares each attempt.
    """

    def __init__(
        self,
        attempt: Attempt,
        hold: Hold = nullcontext,
        begin_round: BeginRound | None = None,
        states: States | None = None,
    ) -> None:
        self._attempt, self._hold, self._begin_round, self._states = attempt, hold, begin_round, states
        self._budget = RetryBudget()

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        if self._begin_round:
            await self._begin_round(scenario_ids)

    async def call(self, scenario: Scenario, interceptor: Interceptor | None = None) -> Answer:
        return await self._run_with_retries(lambda say: say(scenario), scenario.scenario_id, interceptor, one_turn=True)

    async def converse(
        self, talk: Talk, scenario_id: str | None = None, interceptor: Interceptor | None = None
    ) -> Answer:
        return await self._run_with_retries(talk, scenario_id, interceptor, one_turn=False)

    async def _run_with_retries(
        self, talk: Talk, scenario_id: str | None, interceptor: Interceptor | None, *, one_turn: bool
    ) -> Answer:
        retries, served_before, alone = 0, self._budget.served, False
        failures: dict[int, Unavailable] = {}

        async def attempt() -> Answer:
            nonlocal served_before
            conversation = Conversation(
                one_turn=one_turn, alone=alone, scenario_id=scenario_id, interceptor=interceptor
            )
            if interceptor:
                interceptor.begin_attempt(conversation.id)

            async def play() -> Answer:
                async with self._hold(conversation):
                    return await talk(partial(self._say, conversation, failures))

            try:
                return await (self._states.around(conversation, play) if self._states else play())
            except _TurnUnavailable:
                served_before += conversation.turns  # its own earlier turns do not show that others get through
                raise

        def pause_after(error: Exception) -> float | None:
            nonlocal alone, retries
            if isinstance(error, ProcessLost):
                alone = True
                return 0
            if not isinstance(error, _TurnUnavailable):
                return None
            pause: float | None = 0
            if error.failure.needs_own_process and not alone:
                alone = True
            else:
                pause = self._budget.delay(error.failure, retries, served_before)
            retries += pause is not None
            return pause

        try:
            answer = await retry_async(attempt, pause_after)
        except _TurnUnavailable as stopped:
            return Answer(outcome="unavailable", error=stopped.failure.reason, retries=retries)
        self._budget.recover()
        return answer.model_copy(update={"retries": retries}) if retries else answer

    async def _say(self, conversation: Conversation, failures: dict[int, Unavailable], scenario: Scenario) -> Answer:
        """Sends one turn. `failures` holds, by turn, the failed model calls of this trial's earlier attempts."""
        interceptor = conversation.interceptor
        skipped_before = interceptor.skipped_s if interceptor else 0
        result: Answer | Unavailable | ProcessLost
        try:
            result = await self._attempt(scenario, conversation)
        except ProcessLost as lost:
            result = lost
        finally:
            calls, conversation.calls = conversation.calls, None
            if calls:
                calls.release()
        if calls and (refused := calls.refused(result if isinstance(result, Answer) else None)):
            return refused
        if isinstance(result, ProcessLost):
            if not conversation.alone:
                raise result
            return crashed(str(result))
        if isinstance(result, Unavailable):
            if result.in_own_traffic:
                failures[conversation.turns] = result
            raise _TurnUnavailable(result)
        if (earlier := failures.pop(conversation.turns, None)) and result.model_calls == 0:
            why = "The retry called no model, so the agent has probably cached its answer to that failure."
            raise _TurnUnavailable(Unavailable(f"{earlier.reason} {why}", transient=False))
        conversation.turns += 1
        self._budget.served += 1
        if interceptor and (skipped_s := interceptor.skipped_s - skipped_before):
            return result.model_copy(update={"latency_ms": result.latency_ms + skipped_s * 1000})
        return result
