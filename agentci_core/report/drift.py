"""The drift watch's issue: what fell, since when, how it has gone since, and what to do."""

import re
from dataclasses import dataclass
from statistics import fmean

from agentci_core.model.run import Run
from agentci_core.model.watch import Alarm, Drift, Ending, History, Kind, Moment, Reading, ScenarioDrift, SuiteDrift
from agentci_core.report import summary
from agentci_core.report.markdown import render_markdown
from agentci_core.report.markup import cell, code, fold, prose, table
from agentci_core.report.text import one_line
from agentci_core.report.units import count, percent, points

_ROWS = 20
_RUNS = 14
_LATELY = 5
_BAR = 16
_MARGIN = 1.96
_SMALLEST_SCALE = 0.1
_LOST = "⚠️ Edited, removed or judged differently since, so no run can show a recovery."


def title(suite: str) -> str:
    return f"AgentCI: {one_line(suite, 100)} has drifted"


@dataclass(frozen=True)
class DriftReport:
    history: History
    run: Run
    now: Moment
    complete: bool
    repository_url: str

    def body(self, max_bytes: int) -> str:
        history = self.history
        if history.alarm:
            blocks = [self._warning(history.alarm), *self._not_evaluated(), *self._falls(history.alarm)]
            blocks += [*self._recent_runs(history.alarm), *_next_steps(history.alarm)]
        else:
            assert history.ending
            was = history.ending.alarm
            blocks = [_alert("TIP", self.ending()), "### What had fallen", *self._falls(was), *self._recent_runs(was)]
        footer = (
            f"<sub>Drift watch of {prose(one_line(self.run.suite, 60))} · reference of "
            f"{self._moment(history.reference)} · last run {self._moment(self.now)}</sub>"
        )
        room = max_bytes - len("\n\n".join([*blocks, footer]).encode()) - 200
        latest = fold("The latest run, with answers before and now", render_markdown(self.run, max_bytes=room))
        return "\n\n".join([*blocks, latest, footer]) + "\n"

    def news(self) -> str:
        """What fell, in one paragraph."""
        alarm = self.history.alarm
        assert alarm
        parts = [_suite_words(alarm.suite)] if alarm.suite else []
        if names := [code(one_line(name, 60)) for name in list(alarm.scenarios)[:3]]:
            more = f" and {len(alarm.scenarios) - 3:,} more" if len(alarm.scenarios) > 3 else ""
            parts.append(f"{count(len(alarm.scenarios), 'scenario')} got worse: {', '.join(names)}{more}.")
        return " ".join(parts)

    def ending(self) -> str:
        ending = self.history.ending
        assert ending
        return f"**{_how(ending)} on {self._moment(ending.moment)}.** {_why(ending)}"

    def _warning(self, alarm: Alarm) -> str:
        lead = f"**{prose(one_line(self.run.suite, 60))} is worse than it was.** {self.news()}"
        return _alert("WARNING", f"{lead}\n>\n> Confirmed on {self._moment(alarm.opened)}.{self._since(alarm.suite)}")

    def _since(self, drift: SuiteDrift | None) -> str:
        """A creep is confirmed early, and may have gone much further."""
        later = [each.changes for each in self.history.readings if drift and each.number > drift.number][-_LATELY:]
        if not (sizes := [changes[drift.kind].size for changes in later if drift and drift.kind in changes]):
            return ""
        runs = "run" if len(sizes) == 1 else count(len(sizes), "run")
        return f" In the last {runs}, the suite was at **{points(fmean(sizes))} points** from its reference."

    def _not_evaluated(self) -> list[str]:
        if self.complete:
            return []
        why = prose(next(iter(summary.not_evaluated(self.run)), "A fallback judge gave some of its scores."))
        return [_alert("CAUTION", f"**The last run could not be evaluated in full,** so it shows no recovery. {why}")]

    def _falls(self, alarm: Alarm) -> list[str]:
        rows = [["**The whole suite**", _suite_finding(alarm.suite), *self._when(alarm.suite)]] if alarm.suite else []
        worst = sorted(alarm.scenarios.items(), key=lambda each: (not each[1].critical, -each[1].size))
        for name, drift in worst[:_ROWS]:
            label = code(one_line(name, 100)).replace("|", "\\|") + (" (critical)" if drift.critical else "")
            rows.append([label, _scenario_finding(drift), *self._when(drift)])
        more = [f"_And {count(len(worst) - _ROWS, 'more scenario')}._"] if len(worst) > _ROWS else []
        return [table(["What", "Finding", "Began", "Commits"], rows), *more]

    def _when(self, drift: Drift) -> list[str]:
        old, new = drift.after.commit, drift.found.commit
        first, last = _day(drift.after), _day(drift.found)
        if not (_is_hash(old) and _is_hash(new)):
            commits = "unknown"
        elif old == new:
            commits = "None: look at the model, its provider, tools and data"
        else:
            commits = f"[`{old!s:.7}...{new!s:.7}`]({self.repository_url}/compare/{old}...{new})"
        return [first if first == last else f"{first} to {last}", commits]

    def _recent_runs(self, alarm: Alarm) -> list[str]:
        kind: Kind = alarm.suite.kind if alarm.suite else "pass rate"
        readings = [reading for reading in self.history.readings if kind in reading.changes][-_RUNS:]
        if len(readings) < 2:
            return []
        scale = max(_SMALLEST_SCALE, *(-reading.changes[kind].size for reading in readings))
        rows = [self._row(reading, kind, scale, alarm) for reading in reversed(readings)]
        change = "Points" if kind == "pass rate" else "Graded scores, points"
        noise = sorted(reading.changes[kind].noise for reading in readings)[len(readings) // 2]
        chance = f" A pale bar is within one run's noise, usually ± {_margin(noise)}." if noise else ""
        return [
            "### Recent runs",
            table(["Run", "Commit", "Pass rate", change, "Below the reference"], rows),
            f"<sub>Points are against the reference, newest run first.{chance}</sub>",
        ]

    def _row(self, reading: Reading, kind: Kind, scale: float, alarm: Alarm) -> list[str]:
        change = reading.changes[kind].size
        bar = ("█" if -change > _MARGIN * reading.changes[kind].noise else "░") * round(max(0, -change) / scale * _BAR)
        moment = reading.moment
        bar += " ◀ confirmed" if moment == alarm.opened else ""
        return [_dated(moment), self._commit(moment), percent(reading.pass_rate), points(change), bar.strip()]

    def _moment(self, moment: Moment) -> str:
        return " at ".join(filter(None, [_dated(moment), self._commit(moment)]))

    def _commit(self, moment: Moment) -> str:
        commit = moment.commit
        return f"[`{commit!s:.7}`]({self.repository_url}/commit/{commit})" if _is_hash(commit) else ""


def _next_steps(alarm: Alarm) -> list[str]:
    by_name = any(drift.critical for drift in alarm.scenarios.values())
    return [
        "### What to do",
        "- **Fix it.** This issue closes itself once a scheduled run shows the old level again.\n"
        "- **Or accept the new level.** With write access, comment `/agentci accept suite REASON`"
        + (", or put a scenario's id in place of `suite`" if alarm.scenarios else "")
        + (". Critical scenarios are accepted only by id." if by_name else "."),
        "Closing this issue accepts nothing: the next run reopens it. Pull requests are compared with their own "
        "baseline, so they may be green meanwhile.",
    ]


def _how(ending: Ending) -> str:
    return "Accepted" if ending.accepted_by else "Recovered"


def _why(ending: Ending) -> str:
    if ending.accepted_by:
        return prose(one_line(f"{ending.accepted_by} made this level the new reference: {ending.reason}", 600))
    return "Fresh trials are back at the reference's level."


def _suite_words(drift: SuiteDrift) -> str:
    before, now = _level(drift, drift.before), _level(drift, drift.before - drift.size)
    return f"The suite's {drift.kind} fell from {before} to {now}."


def _level(drift: SuiteDrift, value: float) -> str:
    return percent(value) if drift.kind == "pass rate" else f"{value:.2f}"


def _suite_finding(drift: SuiteDrift) -> str:
    margin = f" ± {_margin(drift.noise)}" if drift.noise else ""
    text = f"{drift.kind} **{points(-drift.size)}**{margin} points"
    return f"{text}<br>{_LOST}" if drift.lost else text


def _scenario_finding(drift: ScenarioDrift) -> str:
    return cell(one_line(drift.words, 200)) + (f"<br>{_LOST}" if drift.lost else "")


def _margin(noise: float) -> str:
    return points(_MARGIN * noise).lstrip("+")


def _alert(kind: str, text: str) -> str:
    return f"> [!{kind}]\n> {text}"


def _dated(moment: Moment) -> str:
    return f"[{_day(moment)}]({moment.url})" if moment.url else _day(moment)


def _day(moment: Moment) -> str:
    return f"{moment.at.day}&nbsp;{moment.at:%b}&nbsp;{moment.at.year}"


def _is_hash(commit: str | None) -> bool:
    return bool(commit and re.fullmatch("[0-9a-f]{7,64}", commit))
