"""Decides which judges of the panel to ask, and what their votes are worth when some are missing."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from agentci_core.llm.errors import BudgetSpent, ModelError
from agentci_core.model.trial import Score, Vote
from agentci_core.scoring.judges.judge import Ballot, Judge, JudgeInput
from agentci_core.scoring.judges.measures import Measure, agreement, median_range, tidy


@dataclass(slots=True)
class _Poll:
    """The votes on one trial so far."""

    judge_input: JudgeInput
    size: int
    for_baseline: bool
    ballots: list[Ballot] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    out_of_budget: bool = False

    @property
    def missing_votes(self) -> int:
        return self.size - len(self.ballots)

    def votes(self, position: int) -> list[Sequence[Vote]]:
        """A row for each question of the measure at `position`."""
        return list(zip(*(ballot[position] for ballot in self.ballots), strict=True))

    def rows(self) -> list[Sequence[Vote]]:
        return [row for position in range(len(self.judge_input.measures)) for row in self.votes(position)]


@dataclass(frozen=True, kw_only=True)
class Panel:
    """The judges whose median is a trial's score."""

    members: Sequence[Judge]
    tiebreakers: Sequence[Judge]
    """One or none."""
    fallbacks: Sequence[Judge]
    ija_threshold: float
    min_effect: float
    note: Callable[[str, str], None]
    """Takes a topic and a text. Only the first on each topic is kept."""

    @property
    def majority(self) -> int:
        return len(self.members) // 2 + 1

    async def score(self, judge_input: JudgeInput, *, allow_fallback: bool) -> list[Score]:
        """Asks a majority first, then the rest if they could change a median, then the tiebreaker and the fallbacks."""
        poll = _Poll(judge_input, size=len(self.members), for_baseline=not allow_fallback)
        await self._ask(self.members[: self.majority], poll)
        if not self._medians_fixed(poll):
            await self._ask(self.members[self.majority :], poll)
        if len(poll.ballots) >= self.majority:
            await self._break_tie(poll)
        scores = self._conclude(poll)
        for fallback in self.fallbacks if allow_fallback else ():
            if _complete(scores) or poll.out_of_budget:
                break
            if await self._ask([fallback], poll):
                self.note(f"fallback {fallback.name}", f"The fallback {fallback.name} stood in; its scores are marked.")
                scores = list(map(_own_or_stand_in, scores, self._conclude(poll)))
        return scores

    async def _ask(self, judges: Sequence[Judge], poll: _Poll) -> bool:
        """Asks the judges at once and records their votes. Returns whether any voted."""
        heard = len(poll.ballots)
        ballots = await asyncio.gather(*(judge.vote(poll.judge_input) for judge in judges))
        for judge, ballot in zip(judges, ballots, strict=True):
            if isinstance(ballot, ModelError):
                poll.errors.append(str(ballot))
                poll.out_of_budget |= isinstance(ballot, BudgetSpent)
                self.note(f"down {judge.name}", f"The judge {judge.name} missed at least one vote: {ballot}")
            else:
                poll.ballots.append(ballot)
        return len(poll.ballots) > heard

    def _medians_fixed(self, poll: _Poll) -> bool:
        """Tells whether no further vote could change a median."""
        # The tiebreaker counts as unheard: a skipped judge might have called it in, and the two might move a median.
        unheard = poll.missing_votes + len(self.tiebreakers)
        ranges = (median_range([vote.score for vote in row], unheard) for row in poll.rows())
        return bool(poll.ballots) and all(low == high for low, high in ranges)

    async def _break_tie(self, poll: _Poll) -> None:
        split = any(agreement(row) < self.ija_threshold for row in poll.rows())
        if self.tiebreakers and (split or (poll.errors and not _complete(self._conclude(poll)))):
            # It replaces a judge that did not vote if there is one, which makes an even remainder odd again.
            poll.size = max(poll.size, len(poll.ballots) + 1)
            await self._ask(self.tiebreakers, poll)
        elif split:
            self.note(
                "split",
                f"The judges' agreement fell under `ija_threshold` (on {poll.judge_input.scenario_id}, for one), and "
                "their median stands. Set `judges.tiebreaker_model` to add a vote in such cases.",
            )

    def _conclude(self, poll: _Poll) -> list[Score]:
        measures = poll.judge_input.measures
        if len(poll.ballots) >= self.majority:
            return [self._weigh(measure, poll.votes(i), poll) for i, measure in enumerate(measures)]
        count = f"{len(poll.ballots)} of {len(self.members)} judges voted, and a verdict needs {self.majority}. "
        reason = (count if len(self.members) > 1 else "") + " ".join(dict.fromkeys(poll.errors))
        return [measure.unscored(reason, over_budget=poll.out_of_budget) for measure in measures]

    def _weigh(self, measure: Measure, votes: list[Sequence[Vote]], poll: _Poll) -> Score:
        """Scores one measure. It is unscored if a missing vote could have changed whether it passes."""
        score = measure.tally(votes)
        if not poll.errors:
            return score
        ranges = [median_range([vote.score for vote in row], poll.missing_votes) for row in votes]
        grades = [measure.mean(end) for end in zip(*ranges, strict=True)]
        worst, best = sorted(map(measure.value, grades))
        doubt = f"A missing vote could put this anywhere from {worst:.2f} to {best:.2f}."
        # The median of those present lies midway, so this is how far it could be off.
        vague = worst < best and tidy(best - worst) / 2 >= self.min_effect
        if len(set(map(measure.passes, grades))) > 1 or (vague and poll.for_baseline):
            return measure.unscored(f"{doubt} {poll.errors[0]}", over_budget=poll.out_of_budget)
        # With the benefit of the doubt, a lenient judge's outage cannot look like a fall in the agent's score.
        return score.model_copy(update={"value": best, "reason": f"{score.reason} {doubt}"}) if vague else score


def _complete(scores: Sequence[Score]) -> bool:
    return all(score.value is not None for score in scores)


def _own_or_stand_in(own: Score, with_fallback: Score) -> Score:
    if own.value is not None:
        return own
    return with_fallback if with_fallback.value is None else with_fallback.model_copy(update={"stand_in": "fallback"})
