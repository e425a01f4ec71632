"""Runs the agent's part of a trial, and holds its own reported spending to the budget."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from agentci_core.agents.agent import Agent, Say
from agentci_core.engine.conversation import talk
from agentci_core.llm.errors import BudgetSpent
from agentci_core.llm.ledger import Ledger
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer, Side

if TYPE_CHECKING:
    from agentci_core.engine.simulated_user import Users

_UNCOUNTED = (
    "The agent called a model and the cost is unknown, so `budget_usd` cannot be kept. Have the agent return "
    "`usage.cost_usd`, or have its streams report their tokens and read them to the end."
)


class Meter:
    def __init__(self, ledger: Ledger, config: Config, scenarios: Iterable[Scenario], users: "Users | None") -> None:
        self._ledger, self._users = ledger, users
        self._charged_elsewhere = config.agent_model is not None  # a bare model pays through `llm`
        self._capped = config.budget_usd is not None and not self._charged_elsewhere
        # A conversation waits for the budget while it holds a worker, so nothing may wait the other way round.
        self._worker_first = self._capped and any(scenario.has_turns for scenario in scenarios)
        self._dearest: float | None = None
        self._has_seen_a_price = False
        self._first_call = asyncio.Lock()
        self.calls = 0
        """Trials that reached the agent, however many turns they had."""
        self.base_calls = 0
        self.retries = 0
        """How often a trial was started again because the agent's provider failed."""
        self.unreported = False
        """Whether the agent answered without saying what that cost."""

    async def call(self, agent: Agent, scenario: Scenario, side: Side = "head") -> Answer:
        answer = await self._call(agent, scenario, side)
        self.retries += answer.retries
        return answer

    async def _call(self, agent: Agent, scenario: Scenario, side: Side) -> Answer:
        counted = False

        async def charged(say: Say, turn: Scenario) -> Answer:
            nonlocal counted
            self.calls += not counted
            self.base_calls += not counted and side == "base"
            counted = True
            return self._charge(await say(turn))

        def metered(say: Say) -> Say:
            return partial(self._in_turn, partial(charged, say)) if self._capped else partial(charged, say)

        if scenario.has_turns:
            return await agent.converse(lambda say: talk(scenario, self._users, metered(say)), scenario.scenario_id)
        if self._worker_first:
            return await agent.converse(lambda say: metered(say)(scenario), scenario.scenario_id)
        return await metered(agent.call)(scenario)

    def expect(self, answers: Iterable[Answer]) -> None:
        """Learns the price of a call from those that other machines made, if there is a budget to keep."""
        if not self._capped:
            return
        for answer in answers:
            for each in [exchange.answer for exchange in answer.transcript] or [answer]:
                if each.cost_usd is not None:
                    self._dearest = max(self._dearest or 0, each.cost_usd)

    async def _in_turn(self, say: Say, scenario: Scenario) -> Answer:
        if self._dearest is None:
            async with self._first_call:  # nothing is known of the price yet, so one call goes alone
                if self._dearest is None:
                    return await self._within_budget(say, scenario)
        return await self._within_budget(say, scenario)

    async def _within_budget(self, say: Say, scenario: Scenario) -> Answer:
        try:
            async with self._ledger.reserve(self._dearest or 0):
                return await say(scenario)
        except BudgetSpent as error:
            return Answer(outcome="unavailable", error=str(error))

    def _charge(self, answer: Answer) -> Answer:
        if self._charged_elsewhere:
            return answer
        self._dearest = max(self._dearest or 0, answer.cost_usd or 0)
        if answer.cost_usd is not None:
            self._ledger.add_agent_cost(answer.cost_usd)
            self._has_seen_a_price |= bool(answer.model_calls)
        elif answer.outcome == "answered":
            self.unreported = True
            # One call without token counts may just have been cancelled. If none has any, nothing limits the agent.
            is_counted = self._has_seen_a_price or self._ledger.agent_usd > 0
            if self._capped and answer.model_calls and not (is_counted or self._ledger.stopped):
                self._ledger.stop(_UNCOUNTED)
            if why := self._ledger.stopped:  # or a run whose last trial showed it would be green
                return answer.model_copy(update={"outcome": "unavailable", "error": why})
        return answer
