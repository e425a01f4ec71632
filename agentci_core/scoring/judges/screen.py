"""Lets a cheap model pass the clear cases, for as long as the panel's audits agree with it."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import ceil

from agentci_core.llm.errors import ModelError
from agentci_core.model.trial import Score
from agentci_core.scoring.judges.evidence import digest
from agentci_core.scoring.judges.judge import Judge, JudgeInput
from agentci_core.scoring.judges.measures import tidy
from agentci_core.scoring.judges.panel import Panel

# 60 clean audits put the screen's false passes under 5% of what it settles, with 95% confidence.
_FEWEST_AUDITS, _MOST_AUDITS = 8, 60
_SETTLED_PER_AUDIT = 6
_TOLERATED_ERRORS = 0.1


def audit_size(settled: int, *, suspected: bool) -> int:
    """Returns how many of the screen's passes the panel must judge too."""
    wanted = _MOST_AUDITS if suspected else max(_FEWEST_AUDITS, ceil(settled / _SETTLED_PER_AUDIT))
    return min(wanted, _MOST_AUDITS, settled)


@dataclass(frozen=True, slots=True)
class _Settled:
    judge_input: JudgeInput
    scores: list[Score]
    allow_fallback: bool

    @property
    def draw_order(self) -> str:
        """Its place in the audit's random order. It is the same on a re-run, and changes with the answer."""
        return digest(self.judge_input.scenario_id, self.judge_input.index, self.judge_input.evidence)


class Screen:
    """The cheap judge that sees each trial first. It can only pass a trial: all others go to the panel."""

    def __init__(self, judge: Judge, panel: Panel, note: Callable[[str, str], None]) -> None:
        self._judge = judge
        self._panel = panel
        self._note = note
        self._unaudited: dict[Hashable, _Settled] = {}
        self._audited = 0
        self._seen = self._contradicted = 0
        self._passed_a_failure = False
        self._dropped = False

    async def score(self, judge_input: JudgeInput, ticket: Hashable, *, allow_fallback: bool) -> list[Score]:
        screened = await self._ask(judge_input)
        if screened and not self._dropped and all(map(self._clear, screened)):
            marked = [score.model_copy(update={"stand_in": "screen"}) for score in screened]
            self._unaudited[ticket] = _Settled(judge_input, marked, allow_fallback)
            return marked
        scores = await self._panel.score(judge_input, allow_fallback=allow_fallback)
        # What the panel has to judge anyway tests the screen for free.
        compared = [(own, panel) for own, panel in zip(screened, scores, strict=False) if panel.passed is not None]
        errors = [own for own, panel in compared if own.passed != panel.passed and self._far_apart(own, panel)]
        self._contradicted += bool(errors)
        self._passed_a_failure |= any(own.passed for own in errors)
        return scores

    @property
    def doubted(self) -> bool:
        """Whether the screen was dropped, passed what the panel failed, or is often contradicted."""
        return self._dropped or self._passed_a_failure or self._contradicted > _TOLERATED_ERRORS * self._seen

    async def audit(self) -> dict[Hashable, list[Score]]:
        """Has the panel judge a sample of the screen's passes, and all of them if one was wrong.

        Returns the new scores.
        """
        due = audit_size(len(self._unaudited) + self._audited, suspected=self.doubted) - self._audited
        if due <= 0 or not self._unaudited:
            return {}
        drawn = sorted(self._unaudited.items(), key=lambda item: item[1].draw_order)[:due]
        self._audited += len(drawn)
        rejudged = await self._rejudge([ticket for ticket, _ in drawn])
        faults = (self._fault(settled, rejudged[ticket]) for ticket, settled in drawn)
        if fault := next(filter(None, faults), None):
            self._dropped = True
            self._note(
                "screen dropped",
                f"The screen {self._judge.name} was dropped for this run: {fault}. "
                "Everything that it had settled went to the panel.",
            )
            rejudged |= await self._rejudge(list(self._unaudited))
        return rejudged

    async def _ask(self, judge_input: JudgeInput) -> list[Score]:
        if self._dropped:
            return []
        ballot = await self._judge.vote(judge_input)
        if isinstance(ballot, ModelError):
            self._note("screen down", f"The panel judged what the screen {self._judge.name} could not: {ballot}")
            return []
        self._seen += 1
        return [m.tally([[vote] for vote in votes]) for m, votes in zip(judge_input.measures, ballot, strict=True)]

    async def _rejudge(self, tickets: Sequence[Hashable]) -> dict[Hashable, list[Score]]:
        trials = [self._unaudited.pop(ticket) for ticket in tickets]
        scores = await asyncio.gather(
            *(self._panel.score(t.judge_input, allow_fallback=t.allow_fallback) for t in trials)
        )
        return dict(zip(tickets, scores, strict=True))

    def _clear(self, score: Score) -> bool:
        """Tells whether a score is so near full marks that it can hide no drop large enough to block."""
        return bool(score.passed) and tidy(1 - (score.value or 0)) <= self._panel.min_effect / 2

    def _far_apart(self, own: Score, panel: Score) -> bool:
        gap = tidy(abs((own.value or 0) - (panel.value or 0)))
        return gap > 0 and gap >= self._panel.min_effect

    def _fault(self, settled: _Settled, scores: list[Score]) -> str | None:
        where = settled.judge_input.scenario_id
        for own, panel in zip(settled.scores, scores, strict=True):
            if panel.value is None or panel.stand_in:
                return f"the panel could not audit it on {where}"
            if not panel.passed or self._far_apart(own, panel):
                return f"in an audit of {where} it gave {own.value:.2f} where the panel gave {panel.value:.2f}"
        return None
