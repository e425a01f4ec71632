"""`--format html`"""

from collections.abc import Iterator
from itertools import chain

from agentci_core.model.run import Run
from agentci_core.report.html.page import page_pieces
from agentci_core.report.html.views import run_view, scenario_view
from agentci_core.report.text import one_line


def html_pieces(run: Run) -> Iterator[str]:
    """The run's view, then a line for each of its rows, which the page parses only when it is opened."""
    view = run_view(run)
    results = {result.scenario_id: result for result in run.scenarios}
    details = (scenario_view(run, results[row["scenario_id"]]) for row in view["scenarios"])
    title = f"{view['headline']} · {one_line(run.suite, 60)} · AgentCI"
    return page_pieces(title, entry="report", data=chain([view], details))
