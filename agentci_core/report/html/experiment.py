"""Builds the HTML report of an experiment, in the same words as the other reports."""

from pathlib import Path

from agentci_core.model.experiment import Experiment
from agentci_core.report import experiment as words
from agentci_core.report.html.page import data_line, render_page
from agentci_core.support.text import one_line


def render_experiment_page(experiment: Experiment) -> str:
    view = experiment.model_dump(mode="json")
    for variant, shown in zip(experiment.variants, view["variants"], strict=True):
        shown["cells"] = words.table_row(variant, experiment.margin)
        shown["set_up"] = words.set_up(variant)
        shown["conclusion"] = None if variant.finding == "reference" else words.conclusion(experiment, variant)
    for each, shown in zip(experiment.differences, view["differences"], strict=True):
        shown["tally"] = words.tally(experiment, each)
    view |= {"columns": words.COLUMNS, "legend": words.LEGEND}
    view |= {"warnings": words.warnings(experiment), "totals": words.totals(experiment)}
    title = f"Experiment · {one_line(experiment.suite, 60)} · AgentCI"
    page = render_page(title, entry="experiment", folders=[Path(__file__).with_name("experiment_page")])
    return f'{page.html}<script id="data" type="application/json">{data_line(view)}</script>\n'
