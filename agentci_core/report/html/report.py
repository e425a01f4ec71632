"""`--format html`"""

from collections.abc import Iterator

from agentci_core.model.run import Run
from agentci_core.report.html.page import render_page
from agentci_core.report.html.views import encode, run_view, scenario_view
from agentci_core.report.text import inert_json, one_line

# A browser takes seconds over more, and gives up on a text of 512 MB.
ROOM_FOR_TRIALS = 50_000_000


def html_pieces(run: Run, room: int = ROOM_FOR_TRIALS) -> Iterator[str]:
    """The run's view, then a line for each of its rows while there is room. The most alarming come first."""
    view = run_view(run)
    results = {result.scenario_id: result for result in run.scenarios}
    yield render_page(f"{view['headline']} · {one_line(run.suite, 60)} · AgentCI", entry="report").html
    yield f'<script id="data" type="application/jsonl">{_line(view)}'
    for row in view["scenarios"]:
        if room <= 0:
            break
        line = _line(scenario_view(run, results[row["scenario_id"]]))
        room -= len(line)
        yield line
    yield "</script>\n"


def _line(value: object) -> str:
    """With no `<` left in it, no text can end the element."""
    return inert_json(encode(value).decode()).replace("<", "\\u003c") + "\n"
