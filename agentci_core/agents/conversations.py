"""One trial's turns with an agent. A turn is never sent twice: after a mishap, the whole conversation starts anew."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from agentci_core.agents.agent import Conversation, Lost, Talk
from agentci_core.agents.answers import crashed
from agentci_core.agents.provider_errors import Patience, Refusal
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer

Attempt = Callable[[Scenario, Conversation], Awaitable[Answer | Refusal]]
Hold = Callable[[Conversation], AbstractAsyncContextManager[object]]
BeginRound = Callable[[Sequence[str]], Awaitable[None]]


class _Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Retrying:
    """An agent that gives `unavailable` only once waiting has not helped. `hold` keeps a conversation's place."""

    def __init__(self, attempt: Attempt, hold: Hold = nullcontext, begin_round: BeginRound | None = None) -> None:
        self._attempt, self._hold, self._begin_round = attempt, hold, begin_round
        self._patience = Patience()

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        if self._begin_round:
            await self._begin_round(scenario_ids)

    async def call(self, scenario: Scenario) -> Answer:
        return await self._persist(lambda say: say(scenario), scenario.scenario_id, one_turn=True)

    async def converse(self, talk: Talk, scenario_id: str | None = None) -> Answer:
        return await self._persist(talk, scenario_id, one_turn=False)

    async def _persist(self, talk: Talk, scenario_id: str | None, *, one_turn: bool) -> Answer:
        retries, served_before, alone = 0, self._patience.served, False
        refusals: dict[int, Refusal] = {}
        while True:
            conversation = Conversation(one_turn=one_turn, alone=alone, scenario_id=scenario_id)
            try:
                async with self._hold(conversation):
                    answer = await talk(partial(self._say, conversation, refusals))
            except Lost:
                alone = True
            except _Refused as refused:
                served_before += conversation.turns  # its own earlier turns do not show that others get through
                delay: float | None = 0
                if refused.refusal.needs_own_process and not alone:
                    alone = True
                else:
                    delay = self._patience.delay(refused.refusal, retries, served_before)
                if delay is None:
                    return Answer(outcome="unavailable", error=refused.refusal.reason, retries=retries)
                retries += 1
                await asyncio.sleep(delay)
            else:
                self._patience.recover()
                return answer.model_copy(update={"retries": retries}) if retries else answer

    async def _say(self, conversation: Conversation, refusals: dict[int, Refusal], scenario: Scenario) -> Answer:
        """`refusals` holds, by turn, the failed model calls of this trial's earlier tries."""
        try:
            result = await self._attempt(scenario, conversation)
        except Lost as lost:
            if not conversation.alone:
                raise
            return crashed(str(lost))
        if isinstance(result, Refusal):
            if result.in_own_traffic:
                refusals[conversation.turns] = result
            raise _Refused(result)
        if (earlier := refusals.pop(conversation.turns, None)) and result.model_calls == 0:
            why = "The retry called no model, so the agent has probably cached its answer to that failure."
            raise _Refused(Refusal(f"{earlier.reason} {why}", transient=False))
        conversation.turns += 1
        self._patience.served += 1
        return result
