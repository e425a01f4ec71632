"""The report as a pull request comment or a job summary: the verdict and why first, the rest folded."""

from dataclasses import dataclass

from agentci_core.model.run import Run, ScenarioResult
from agentci_core.model.verdict import Verdict
from agentci_core.report import summary
from agentci_core.report.escaping import cell, fold, html_code, in_html, prose, row, shell_block, table
from agentci_core.report.facts import facts
from agentci_core.report.failure import evidence, finding
from agentci_core.support.text import one_line
from agentci_core.support.units import count

_SIGNS = {Verdict.PASS: "✅", Verdict.FAIL: "❌", Verdict.ERROR: "⚠️"}
_IN_FULL = 10
_OTHERS = 50
_OPEN_NOTES = 5


@dataclass
class _Page:
    """Takes whole blocks while they fit, and counts what it has to leave out."""

    room: int
    sections_left_out: int = 0
    scenarios_left_out: int = 0

    def fits(self, block: str) -> bool:
        size = _size(block) + len("\n\n")
        if size > self.room:
            return False
        self.room -= size
        return True

    def take(self, *blocks: str | None) -> list[str]:
        wanted = list(filter(None, blocks))
        taken = list(filter(self.fits, wanted))
        self.sections_left_out += len(wanted) - len(taken)
        return taken

    def listing(self, title: str, results: list[ScenarioResult]) -> list[str]:
        """A folded table with as many rows as fit."""
        header = table(["Scenario", "Finding"], [])
        rows = []
        if results and self.fits(fold(title, header)):
            for result in results:
                line = row([cell(one_line(result.scenario_id, 100)), cell(finding(result))])
                if not self.fits(line):
                    break
                rows.append(line)
        self.scenarios_left_out += len(results) - len(rows)
        return [fold(title, "\n".join([header, *rows]))] if rows else []

    def left_out(self) -> list[str]:
        counts = {"scenario": self.scenarios_left_out, "section": self.sections_left_out}
        what = " and ".join(count(number, noun) for noun, number in counts.items() if number)
        return [f"_{what} left out for length. {summary.THE_REST}_"] if what else []


def render_markdown(run: Run, *, max_bytes: int) -> str:
    """At most `max_bytes` of UTF-8. Room goes to the most important blocks first, whatever their place."""
    headline = summary.headline(run)
    title = f"### {_SIGNS[run.verdict]} AgentCI ({prose(one_line(run.suite, 60))}) {headline[0].lower()}{headline[1:]}"
    page = _Page(max_bytes - _size(*_Page(0, 10**9, 10**9).left_out()) - len("\n"))
    if not page.fits(title):
        return next(text for text in (f"{title}\n", f"{run.verdict}\n", "") if _size(text) <= max(max_bytes, 0))

    alarming, unalarming = summary.alarming(run), summary.unalarming(run)
    whole = page.take(prose(summary.suite_finding(run) or ""))
    unscored = page.take(*map(prose, summary.not_evaluated(run)))
    context = page.take(_context(run))
    warnings = page.take(*_warnings(run))
    shown = []
    for result in alarming[:_IN_FULL]:
        if not page.fits(block := _evidence(run, result)):
            break
        shown.append(block)
    figures = page.take(fold("Figures and cost", "\n".join(f"- **{k}:** {prose(text)}" for k, text in facts(run))))
    rest = alarming[len(shown) :]
    more = page.listing(f"{len(rest):,} more" if shown else count(len(rest), "scenario"), rest)
    cut = f" (the first {_OTHERS})" if len(unalarming) > _OTHERS else ""
    others = page.listing(summary.by_status(unalarming) + cut, unalarming[:_OTHERS])
    blocks = [title, *whole, *shown, *more, *unscored, *warnings, *others, *figures, *page.left_out(), *context]
    return "\n\n".join(blocks) + "\n"


def _size(text: str) -> int:
    return len(text.encode())


def _context(run: Run) -> str:
    text = " · ".join(filter(None, [summary.breakdown(run), summary.compared_with(run)]))
    return text and f"<sub>{prose(text)}</sub>"


def _warnings(run: Run) -> list[str]:
    notes = summary.notes(run)
    blocks = [f"> {prose(note)}" for note in notes[:_OPEN_NOTES]]
    if rest := notes[_OPEN_NOTES:]:
        blocks.append(fold(count(len(rest), "more note"), "\n".join(f"- {prose(note)}" for note in rest)))
    if stale := summary.stale(run):
        blocks.append(f"{prose(stale[0])}\n\n{shell_block(stale[1])}")
    return blocks


def _evidence(run: Run, result: ScenarioResult) -> str:
    found = evidence(run, result)
    sides = [(name, text) for name, text in (("Before", found.before), ("Now", found.now)) if text]
    rows = [[cell(text) for _, text in sides]]
    if found.tools_now:
        rows.append([f"**Tools:** {cell(names)}" for names in (found.tools_before, found.tools_now)])
    title = f"<b>{html_code(one_line(result.scenario_id, 100))}</b> {in_html(finding(result))}"
    gist = [one_line(cause.partition("\n")[0], 120) for cause in found.causes[:1]]
    said = [*found.earlier, (found.input_label, found.input)]
    causes = [] if found.causes == gist else found.causes
    return fold(
        "<br>".join([title, *(f"&emsp;<i>{in_html(line)}</i>" for line in gist)]),
        "".join(f"<br>**{label}:** {prose(text)}" for label, text in said if text),
        table([name for name, _ in sides] if found.before else ["Answer"], rows) if sides else "",
        found.step and f"**Differs at** {prose(found.step)}",
        "\n".join(f"- {prose(cause)}" for cause in causes),
        prose(" · ".join(filter(None, [found.statistics, found.place, "To reproduce:"]))),
        shell_block(found.command),
    )
