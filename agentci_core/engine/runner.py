"""Runs and scores the trials of one round."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agentci_core.agents.agent import Agent
from agentci_core.agents.functions import Functions
from agentci_core.engine.latency import timed_alone, too_slow, warm_up_for
from agentci_core.engine.metering import Meter
from agentci_core.engine.rounds import Attempt
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.shelf import Kept, Shelf, fetch
from agentci_core.model.trial import Answer, Exchange, Score, Side, Trial
from agentci_core.redaction import masking
from agentci_core.redaction.stored import redact_stored
from agentci_core.report.progress import Progress
from agentci_core.scoring.checks.run import leaked, score_checks
from agentci_core.scoring.scorer import make_trial, redacted
from agentci_core.scoring.turns import at_turn, of_turn

if TYPE_CHECKING:
    from agentci_core.scoring.judges.judging import Judging

Job = Coroutine[Any, Any, None]
Spawn = Callable[[Job], object]
_MOST_UNJUDGED = 2000  # answers that may wait for the judges, before the agent waits too


def _answer_of(trial: Trial) -> Answer:
    return Answer(**{name: getattr(trial, name) for name in Answer.model_fields})


def _rescored(trial: Trial, scores: list[Score]) -> tuple[Answer, list[Score]]:
    return _answer_of(trial), list({score.name: score for score in (*trial.scores, *scores)}.values())


def _in_passes(attempts: list[Attempt]) -> list[Attempt]:
    """Orders every scenario's first trial before any second one, so that one worker process can run a whole pass."""
    earlier: Counter[tuple[str, str]] = Counter()
    passes = {}
    for attempt in attempts:
        passes[attempt] = earlier[attempt.scenario_id, attempt.side]
        earlier[attempt.scenario_id, attempt.side] += 1
    return sorted(attempts, key=passes.__getitem__)


async def _begin_round(agents: Mapping[Side, Agent], attempts: list[Attempt]) -> None:
    for side, agent in agents.items():
        if scenario_ids := [attempt.scenario_id for attempt in attempts if attempt.side == side]:
            await agent.begin_round(scenario_ids)


@dataclass(frozen=True, kw_only=True)
class Runner:
    config: Config
    scenarios: dict[str, Scenario]
    judging: "Judging | None"
    meter: Meter
    progress: Progress
    for_baseline: bool
    in_shard: bool = False
    shelf: Shelf = field(default_factory=Shelf)

    async def run(
        self,
        agents: Mapping[Side, Agent],
        functions: Functions,
        attempts: list[Attempt],
        commits: Mapping[Side, str | None],
        finished: Callable[[Trial], None],
    ) -> list[Kept]:
        """`finished` sees each trial at once, and again if the screen's audit or a second timing changes its scores."""
        trials: dict[Attempt, Kept] = {}
        slow: list[Attempt] = []
        under_load = min(self.config.concurrency, len(attempts)) > 1
        unjudged = asyncio.Semaphore(_MOST_UNJUDGED)

        def finish(attempt: Attempt, answer: Answer, scores: list[Score]) -> None:
            trial = make_trial(answer, scores, commit=commits[attempt.side], **attempt.fields)
            if attempt not in trials:
                self.progress.finished(trial)
            trials[attempt] = self.shelf.put(trial)
            finished(trial)

        async def judge(attempt: Attempt, answer: Answer, checked: list[Score], leaks: list[str]) -> None:
            """Judges read what a leak check found, and may quote it, so it is masked only once they are done."""
            scenario = self.scenarios[attempt.scenario_id]
            if answer.transcript:
                checked += await self._judge_turns(attempt, scenario, answer.transcript)
                scenario = at_turn(scenario, answer.transcript, len(answer.transcript))
            # What the screen settles may be judged again from the stored trial, so that must be the answer as given.
            is_stored_masked = bool(leaks) or (self.in_shard and redact_stored(text := answer.to_json()) != text)
            judged = await self._judge(attempt, scenario, answer, may_screen=not is_stored_masked)
            with masking(leaks):
                finish(attempt, redacted(answer) if leaks else answer, checked + judged)
            unjudged.release()

        async def call(attempt: Attempt) -> Answer:
            return await self.meter.call(agents[attempt.side], self.scenarios[attempt.scenario_id], attempt.side)

        async def check(scenario: Scenario, answer: Answer) -> list[Score]:
            """Checks see the answer as it is, so that one can catch a leaked secret. Judges do not."""
            if answer.outcome != "answered":
                return []
            return await score_checks(scenario, answer, functions=functions, min_score=self.config.baselines.min_score)

        async def time_again(attempt: Attempt) -> tuple[Answer, list[Score]]:
            agent, scenario = agents[attempt.side], self.scenarios[attempt.scenario_id]
            warm_up = warm_up_for(scenario, self.scenarios.values(), self.config)
            if not warm_up or (under_load and not attempt.repeat):  # the load alone may explain it, which costs less
                answer = await call(attempt)
                scores = await check(scenario, answer)
                if not (warm_up and too_slow(scenario, scores)):
                    return answer, scores
            await agent.begin_round([attempt.scenario_id])
            await self.meter.call(agent, warm_up, attempt.side)
            answer = await call(attempt)
            return answer, await check(scenario, answer)

        async def score_next(waiting: Iterator[Attempt], spawn: Spawn) -> None:
            for attempt in waiting:
                scenario = self.scenarios[attempt.scenario_id]
                await score(attempt, scenario, await call(attempt), spawn)

        async def score(attempt: Attempt, scenario: Scenario, answer: Answer, spawn: Spawn) -> None:
            leaks, is_judged = leaked(scenario, answer), scenario.judged and answer.outcome == "answered"
            with masking(leaks) if leaks else nullcontext():
                checked = await check(scenario, answer)
                if not is_judged:
                    finish(attempt, redacted(answer), checked)
            if too_slow(scenario, checked) and (
                under_load or warm_up_for(scenario, self.scenarios.values(), self.config)
            ):
                slow.append(attempt)
            if is_judged:
                await unjudged.acquire()
                spawn(judge(attempt, redacted(answer), checked, leaks))  # a slow judge must not hold an agent's place

        attempts = _in_passes(attempts)
        await _begin_round(agents, attempts)
        await self._work_through(attempts, score_next)
        if slow:
            await _begin_round(agents, slow)
            loaded = {attempt: fetch(trials[attempt]) for attempt in slow}
            for attempt, (latency_ms, scores) in (await timed_alone(loaded, self.scenarios, time_again)).items():
                finish(attempt, *_rescored(loaded[attempt].model_copy(update={"latency_ms": latency_ms}), scores))
        if self.judging:
            for ticket, scores in (await self.judging.audit()).items():
                assert isinstance(ticket, Attempt)
                finish(ticket, *_rescored(fetch(trials[ticket]), scores))
        return list(trials.values())

    async def without_screen(self, attempt: Attempt, trial: Trial) -> Trial:
        """The trial with the panel's scores in place of any that the screen gave."""
        if not any(score.stand_in == "screen" for score in trial.scores):
            return trial
        answer, scenario = _answer_of(trial), self.scenarios[attempt.scenario_id]
        if answer.transcript:
            scenario = at_turn(scenario, answer.transcript, len(answer.transcript))
        panel = await self._judge(attempt, scenario, answer, may_screen=False)
        return make_trial(*_rescored(trial, panel), commit=trial.commit, **attempt.fields)

    async def _work_through(self, attempts: list[Attempt], work: Callable[[Iterator[Attempt], Spawn], Job]) -> None:
        waiting = iter(attempts)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self.config.concurrency, len(attempts))):
                    group.create_task(work(waiting, group.create_task))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _judge_turns(self, attempt: Attempt, scenario: Scenario, transcript: list[Exchange]) -> list[Score]:
        """By the panel, since the screen's audit knows one judgement for each trial."""

        async def judge(number: int, turn: Turn) -> list[Score]:
            own = turn.within(at_turn(scenario, transcript, number))
            scores = await self._judge(attempt, own, transcript[number - 1].answer, may_screen=False)
            return [of_turn(score, number) for score in scores]

        judged = (judge(number, turn) for number, turn in enumerate(scenario.turns, 1) if turn.judged)
        return [score for scores in await asyncio.gather(*judged) for score in scores]

    async def _judge(
        self, attempt: Attempt, scenario: Scenario, answer: Answer, may_screen: bool = True
    ) -> list[Score]:
        assert self.judging
        is_reference = self.for_baseline or attempt.side == "base"
        # The gate acts on these before the next round, whose audit could no longer take a score back.
        goes_first = any(tag in self.config.run_first for tag in scenario.tags)
        return await self.judging.score(
            scenario,
            answer,
            # The two sides must not share a cached judgement: the gate counts them as independent.
            index=attempt.index if attempt.side == "head" else -1 - attempt.index,
            ticket=attempt,
            allow_screen=may_screen and not (is_reference or attempt.repeat or scenario.critical or goes_first),
            allow_fallback=not is_reference,
        )
