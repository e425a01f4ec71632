"""Runs and scores the trials of one round."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import starmap
from typing import TYPE_CHECKING

from agentci_core.agents.agent import Agent
from agentci_core.agents.functions import Functions
from agentci_core.agents.state.trial_state import keeping_state, kept_state
from agentci_core.engine.latency import timed_alone, too_slow, warm_up_for
from agentci_core.engine.metering import Meter
from agentci_core.engine.rounds import Attempt
from agentci_core.model.config import Config
from agentci_core.model.run import Run, ScenarioResult
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.trial import Answer, Exchange, Score, Side, Trial
from agentci_core.model.usage import Usage
from agentci_core.model.verdict import Finding, SuiteFinding
from agentci_core.redaction import masking
from agentci_core.report.progress import Progress
from agentci_core.runs.log import RunLog
from agentci_core.scoring.checks.run import leaked, score_checks
from agentci_core.scoring.scorer import make_trial, redacted
from agentci_core.scoring.turns import at_turn, of_turn

if TYPE_CHECKING:
    from agentci_core.engine.replay.recording import BaselineRecorder
    from agentci_core.scoring.judges.judging import Judging

_MOST_UNJUDGED = 2000
"""How many answers may wait for the judges before the agent has to wait too."""


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Holds what every round of a run needs."""

    config: Config
    scenarios: dict[str, Scenario]
    judging: "Judging | None"
    meter: Meter
    progress: Progress
    log: RunLog
    for_baseline: bool
    """Whether the trials may be stored, so that only the configured panel may judge them."""
    in_shard: bool = False
    recorder: "BaselineRecorder | None" = None
    """Gets the model calls of the trials that may join a baseline."""

    async def run(
        self,
        agents: Mapping[Side, Agent],
        functions: Functions,
        attempts: list[Attempt],
        commits: Mapping[Side, str | None],
    ) -> None:
        """Calls the agents, scores their answers, and logs each trial as soon as it is scored."""
        await Round(
            runner=self, agents=agents, functions=functions, commits=commits, attempts=_in_passes(attempts)
        ).run()

    async def judge_screened_again(self, attempts: Iterable[Attempt]) -> None:
        """Has the panel judge those of the logged trials that the screen settled, and logs them again."""

        async def by_panel(attempt: Attempt, trial: Trial) -> None:
            answer, scenario = _answer_of(trial), self.scenarios[attempt.scenario_id]
            if answer.transcript:
                scenario = at_turn(scenario, answer.transcript, len(answer.transcript))
            self.rescore(attempt, await self.judge(attempt, scenario, answer, may_screen=False))

        trials = ((attempt, self.logged(attempt)) for attempt in attempts if self.judging)
        screened = (each for each in trials if any(score.stand_in == "screen" for score in each[1].scores))
        await asyncio.gather(*starmap(by_panel, screened))

    async def judge(self, attempt: Attempt, scenario: Scenario, answer: Answer, *, may_screen: bool) -> list[Score]:
        """Asks the judges for an answer's scores, and allows them only the short cuts that this trial can afford."""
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

    def logged(self, attempt: Attempt) -> Trial:
        trial = self.log.trials.find(*attempt.key)
        assert trial
        return trial

    def rescore(self, attempt: Attempt, scores: list[Score], latency_ms: float | None = None) -> None:
        """Logs a trial again, with `scores` in place of its scores of the same names."""
        trial = self.logged(attempt)
        answer = _answer_of(trial if latency_ms is None else trial.model_copy(update={"latency_ms": latency_ms}))
        by_name = {score.name: score for score in (*trial.scores, *scores)}
        self.log.append(make_trial(answer, list(by_name.values()), commit=trial.commit, **attempt.fields))


@dataclass(kw_only=True)
class Round:
    """Runs one round: first every trial, then the slow ones again alone, and last the audit of the screen."""

    runner: Runner
    agents: Mapping[Side, Agent]
    functions: Functions
    commits: Mapping[Side, str | None]
    attempts: list[Attempt]
    _too_slow: list[Attempt] = field(default_factory=list)
    _room_to_wait: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MOST_UNJUDGED))

    async def run(self) -> None:
        runner = self.runner
        await self._announce(self.attempts)
        await self._run_all()
        if self._too_slow:
            await self._announce(self._too_slow)
            slow = {attempt: runner.logged(attempt) for attempt in self._too_slow}
            for attempt, (latency_ms, scores) in (await timed_alone(slow, runner.scenarios, self._time_again)).items():
                runner.rescore(attempt, scores, latency_ms)
        if runner.judging:
            for ticket, scores in (await runner.judging.audit()).items():
                assert isinstance(ticket, Attempt)
                runner.rescore(ticket, scores)

    @property
    def _at_once(self) -> int:
        config = self.runner.config
        if config.test_command:  # a runner must get all of its tests before it starts
            return len(self.attempts)
        return min(config.concurrency, len(self.attempts))

    async def _announce(self, attempts: list[Attempt]) -> None:
        """Tells each agent which scenarios are coming, so that it can start processes that have not run them."""
        for side, agent in self.agents.items():
            if scenario_ids := [attempt.scenario_id for attempt in attempts if attempt.side == side]:
                await agent.begin_round(scenario_ids)

    async def _run_all(self) -> None:
        waiting = iter(self.attempts)

        async def work(tasks: asyncio.TaskGroup) -> None:
            for attempt in waiting:
                async with keeping_state():
                    await self.run_trial(attempt, tasks)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._at_once):
                    tasks.create_task(work(tasks))
                tasks.create_task(_build_validators())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def run_trial(self, attempt: Attempt, tasks: asyncio.TaskGroup) -> None:
        scenario, recorder = self.runner.scenarios[attempt.scenario_id], self.runner.recorder
        if recorder and attempt.side == "head" and not (attempt.repeat or attempt.paired):
            tap = recorder.start(scenario)
            answer = await self.runner.meter.call(self.agents["head"], scenario, "head", tap)
            recorder.finish(attempt, tap, answer)
        else:
            answer = await self._call(attempt)
        await self.score(attempt, answer, tasks)

    async def score(
        self, attempt: Attempt, answer: Answer, tasks: asyncio.TaskGroup, judged: Iterable[Score] | None = None
    ) -> None:
        """Applies the checks. Judging gets a task, so that a slow judge does not hold up agents.

        With `judged`, no judge is asked: the judged scores are taken from there, or stay without a value.
        """
        scenario, answered = self.runner.scenarios[attempt.scenario_id], answer.outcome == "answered"
        leaks, is_judged = leaked(scenario, answer), scenario.judged and answered and judged is None
        with masking(leaks) if leaks else nullcontext():
            checked = await self.check(scenario, answer)
            if judged is not None and answered:
                checked += _other_scores(scenario, checked, judged)
            if not is_judged:
                self._finish(attempt, redacted(answer), checked)
        is_slow = attempt.side != "replay" and too_slow(scenario, checked)  # a replay is timed by its own round
        if is_slow and (self._at_once > 1 or self.warm_up_for(scenario)):
            self._too_slow.append(attempt)
        if is_judged:
            await self._room_to_wait.acquire()
            tasks.create_task(self._judge(attempt, redacted(answer), checked, leaks))

    async def _call(self, attempt: Attempt) -> Answer:
        scenario = self.runner.scenarios[attempt.scenario_id]
        return await self.runner.meter.call(self.agents[attempt.side], scenario, attempt.side)

    async def check(self, scenario: Scenario, answer: Answer) -> list[Score]:
        """Applies the checks that need no model. They see the answer unmasked, so that one can catch a secret."""
        if answer.outcome != "answered":
            return []
        min_score = self.runner.config.baselines.min_score
        return await score_checks(scenario, answer, functions=self.functions, min_score=min_score, state=kept_state())

    async def _judge(self, attempt: Attempt, answer: Answer, checked: list[Score], leaks: list[str]) -> None:
        """Adds the judges' scores and finishes the trial. What a leak check found is masked once they have read it."""
        runner = self.runner
        scenario = runner.scenarios[attempt.scenario_id]
        if answer.transcript:
            checked += await self._judge_turns(attempt, scenario, answer.transcript)
            scenario = at_turn(scenario, answer.transcript, len(answer.transcript))
        # What the screen settles may be judged again from the stored trial, so that must be the answer as given.
        is_stored_masked = bool(leaks) or (runner.in_shard and _is_masked_when_shared(answer))
        judged = await runner.judge(attempt, scenario, answer, may_screen=not is_stored_masked)
        with masking(leaks):
            self._finish(attempt, redacted(answer) if leaks else answer, checked + judged)
        self._room_to_wait.release()

    async def _judge_turns(self, attempt: Attempt, scenario: Scenario, transcript: list[Exchange]) -> list[Score]:
        """Judges a conversation's turns with the panel, since the screen's audit knows one judgement for each trial."""

        async def judge(number: int, turn: Turn) -> list[Score]:
            own = turn.within(at_turn(scenario, transcript, number))
            scores = await self.runner.judge(attempt, own, transcript[number - 1].answer, may_screen=False)
            return [of_turn(score, number) for score in scores]

        judged = (judge(number, turn) for number, turn in enumerate(scenario.turns, 1) if turn.judged)
        return [score for scores in await asyncio.gather(*judged) for score in scores]

    def _finish(self, attempt: Attempt, answer: Answer, scores: list[Score]) -> None:
        trial = make_trial(answer, scores, commit=self.commits[attempt.side], **attempt.fields)
        self.runner.progress.finished(trial)
        self.runner.log.append(trial)

    @keeping_state()
    async def _time_again(self, attempt: Attempt) -> tuple[Answer, list[Score]]:
        """Runs a trial that was too slow once more, and after a warm-up call if a cold process may be the cause."""
        agent, scenario = self.agents[attempt.side], self.runner.scenarios[attempt.scenario_id]
        warm_up = self.warm_up_for(scenario)
        if not warm_up or (self._at_once > 1 and not attempt.repeat):  # the load alone may explain it, which costs less
            answer = await self._call(attempt)
            scores = await self.check(scenario, answer)
            if not (warm_up and too_slow(scenario, scores)):
                return answer, scores
        await agent.begin_round([attempt.scenario_id])
        await self.runner.meter.call(agent, warm_up, attempt.side)
        answer = await self._call(attempt)
        return answer, await self.check(scenario, answer)

    def warm_up_for(self, scenario: Scenario) -> Scenario | None:
        return warm_up_for(scenario, self.runner.scenarios.values(), self.runner.config)


async def _build_validators() -> None:
    """Has pydantic build the validators that the results need, while the agent's process is still starting."""
    for kind in (Answer, Score, Trial, Finding, SuiteFinding, Usage, ScenarioResult, Run):
        kind.model_rebuild()


def _other_scores(scenario: Scenario, checked: list[Score], known: Iterable[Score]) -> list[Score]:
    by_name, done = {score.name: score for score in known}, {score.name for score in checked}
    lacking = (name for name in scenario.measures if name not in done)
    return [by_name.get(name) or Score(name=name, value=None, passed=None, reason="Not judged.") for name in lacking]


def _in_passes(attempts: list[Attempt]) -> list[Attempt]:
    """Orders every scenario's first trial before any second one, so that one worker process can run a whole pass."""
    earlier: Counter[tuple[str, str]] = Counter()
    passes = {}
    for attempt in attempts:
        passes[attempt] = earlier[attempt.scenario_id, attempt.side]
        earlier[attempt.scenario_id, attempt.side] += 1
    return sorted(attempts, key=passes.__getitem__)


def _is_masked_when_shared(answer: Answer) -> bool:
    from agentci_core.redaction.stored import redact_stored  # only a shard pays for the import

    text = answer.to_json()
    return redact_stored(text) != text


def _answer_of(trial: Trial) -> Answer:
    return Answer(**{name: getattr(trial, name) for name in Answer.model_fields})
