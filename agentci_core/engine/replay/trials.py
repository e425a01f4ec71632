"""Runs one round of replays, and logs each with the way in which it differed from its recording."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentci_core.engine.latency import latency_checks
from agentci_core.engine.rounds import Attempt
from agentci_core.engine.runner import Round
from agentci_core.model.replay import Difference, DifferenceKind
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer, Trial
from agentci_core.replay.context import ReplayContext
from agentci_core.replay.player import Same, TrialPlayer
from agentci_core.replay.recordings import TrialRecording

_SLOWER, _SLOWER_MS = 1.25, 250
"""A replay is slow if it takes this many times its recording's latency, and this much more."""
_SLOWER_TEST_MS = 1000
"""The same for a test, which is not timed again: that would start the runner for each."""
_EXPLAINED_BY_LOAD = 3
"""If so many of the slowest replays in a row are quick alone, the others were slow from the load too."""
_STILL_SLOW = 10
"""If so many in a row are slow alone too, the others are not timed again."""


@dataclass(frozen=True, kw_only=True)
class PlannedReplay:
    """One recording that is to be replayed, and what may become of the trial if it differs."""

    recording: TrialRecording
    judged_as: str | None
    """What today's judged scores depend on. The recording's are reused if it is the same."""
    edited: bool = False
    """Whether the scenario or its judges have changed since, so that only passing and failing can be compared."""
    real_time: bool = False
    may_go_live: bool = False
    counts_as: Attempt | None = None
    """The head's trial that this one becomes if no call of it was replayed, so that it is not paid for twice."""
    counts_midway: bool = False
    """Whether it does so even if its first calls were replayed, as long as a later one was live."""


@dataclass(kw_only=True)
class ReplayRound(Round):
    """Replays one recording of each scenario."""

    context: ReplayContext
    replays: dict[Attempt, PlannedReplay]
    timed: bool
    """Whether a replay that is slower than its recording counts as different."""
    same: dict[Attempt, Same] = field(default_factory=dict)
    """The replays that asked and answered as their recordings did."""

    async def run(self) -> None:
        await super().run()
        slow = await self._slow_alone() if self.timed else set()
        for attempt, same in self.same.items():
            trial = self.runner.logged(attempt)
            if attempt in slow:
                difference = Difference(kind=DifferenceKind.LATENCY, field="the latency")
            elif name := _changed_score(trial, same, self.replays[attempt]):
                difference = Difference(kind=DifferenceKind.SCORE, field=f"the score of {name}")
            else:
                continue
            self.runner.log.append(trial.model_copy(update={"difference": difference}))

    async def run_trial(self, attempt: Attempt, tasks: asyncio.TaskGroup) -> None:
        replay, scenario, recorder = self.replays[attempt], self._scenario(attempt), self.runner.recorder
        player = self._player(attempt, may_go_live=replay.may_go_live)
        recording = recorder.start(scenario, behind=player) if recorder and replay.counts_as else None
        answer = await self.runner.meter.call(self.agents["replay"], scenario, "replay", recording or player)
        outcome = player.outcome(answer)
        if isinstance(outcome, Same):
            self.same[attempt] = outcome
            reused = outcome.judged_as == replay.judged_as
            await self.score(attempt, answer, tasks, judged=outcome.scores if reused else None)
        elif replay.counts_as and (not player.replayed_calls or (replay.counts_midway and player.live_calls)):
            self.runner.log.append(Trial(difference=outcome, commit=self.commits["replay"], **attempt.fields))
            if recorder and recording:
                recorder.finish(replay.counts_as, recording, answer)
            await self.score(replay.counts_as, answer, tasks)
        else:  # it is no sample, so no judge is paid for it
            await self.score(attempt, answer, tasks, judged=())
            self.runner.log.append(self.runner.logged(attempt).model_copy(update={"difference": outcome}))

    def _scenario(self, attempt: Attempt) -> Scenario:
        return self.runner.scenarios[attempt.scenario_id]

    def _player(self, attempt: Attempt, *, may_go_live: bool) -> TrialPlayer:
        replay, scenario = self.replays[attempt], self._scenario(attempt)
        return TrialPlayer(
            self.context, scenario, replay.recording, may_go_live=may_go_live, real_time=replay.real_time
        )

    async def _slow_alone(self) -> set[Attempt]:
        """Finds the replays that are slower than their recordings, and not just from the load or a cold process."""
        excess = {attempt: self._excess_ms(attempt) for attempt in self.same}
        if self.runner.config.test_command:
            return {attempt for attempt in excess if excess[attempt] > _SLOWER_TEST_MS - _SLOWER_MS}
        suspects = sorted((attempt for attempt in excess if excess[attempt] > 0), key=excess.__getitem__, reverse=True)
        slow: set[Attempt] = set()
        quick_in_a_row = slow_in_a_row = 0
        for at, attempt in enumerate(suspects):
            if slow_in_a_row == _STILL_SLOW:
                return slow.union(suspects[at:])
            if quick_in_a_row >= _EXPLAINED_BY_LOAD and excess[attempt] < float("inf"):
                break
            if await self._is_slow_alone(attempt, warm_up=self._warm_up(attempt, suspects) if at == 0 else None):
                slow.add(attempt)
                quick_in_a_row, slow_in_a_row = 0, slow_in_a_row + 1
            else:
                quick_in_a_row, slow_in_a_row = quick_in_a_row + 1, 0
        return slow

    def _excess_ms(self, attempt: Attempt) -> float:
        """Says by how much a replay was too slow. That is infinite if its latency would fail a live trial."""
        trial, scenario = self.runner.logged(attempt), self._scenario(attempt)
        passed_then = {score.name for score in self.same[attempt].scores if score.passed is not False}
        failed_now = {score.name for score in trial.scores if score.passed is False}
        timed_out = trial.latency_ms > 1000 * (scenario.timeout or self.runner.config.timeout)
        if timed_out or passed_then.intersection(failed_now, latency_checks(scenario)):
            return float("inf")
        return trial.latency_ms - _SLOWER * self.replays[attempt].recording.latency_ms - _SLOWER_MS

    def _warm_up(self, first: Attempt, suspects: Sequence[Attempt]) -> Attempt | None:
        """Picks the replay that takes a new process's lazy imports on itself, if processes are reused at all."""
        if not self.warm_up_for(self._scenario(first)):
            return None
        in_time = (attempt for attempt in self.same if attempt not in suspects)
        return next(in_time, suspects[-1] if len(suspects) > 1 else None)

    async def _is_slow_alone(self, attempt: Attempt, warm_up: Attempt | None) -> bool:
        """Replays with nothing else running, and logs the new latency."""
        agent, scenario = self.agents["replay"], self._scenario(attempt)
        await agent.begin_round([attempt.scenario_id])
        if warm_up:
            await self._replay_again(warm_up)
        if not (answer := await self._replay_again(attempt)):
            return True
        names = set(latency_checks(scenario))
        scores = [score for score in await self.check(scenario, answer) if score.name in names]
        self.runner.rescore(attempt, scores, answer.latency_ms)
        return self._excess_ms(attempt) > 0

    async def _replay_again(self, attempt: Attempt) -> Answer | None:
        player = self._player(attempt, may_go_live=False)
        answer = await self.runner.meter.replay_uncounted(self.agents["replay"], self._scenario(attempt), player)
        return answer if isinstance(player.outcome(answer), Same) else None


def _changed_score(trial: Trial, same: Same, replay: PlannedReplay) -> str | None:
    """Names a score that is not what the recording had, although the answer is."""
    before = {score.name: score for score in same.scores}
    for score in trial.scores:
        old = before.get(score.name)
        if score.value is None or (score.passed is False and replay.recording.passed):
            return score.name
        if old and (score.passed != old.passed if replay.edited else score.value != old.value):
            return score.name
    return None if trial.passed == replay.recording.passed else "the trial"
