"""Renders the report as JUnit XML. A failure is the agent's fault. An error is what could not be evaluated."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agentci_core.model.run import Run
from agentci_core.model.verdict import Status, Verdict
from agentci_core.report import summary
from agentci_core.report.facts import facts
from agentci_core.report.failure import describe, finding
from agentci_core.support.text import inert

_COUNTED = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render_junit(run: Run) -> str:
    name = inert(run.suite)
    root = Element("testsuites", name="AgentCI")
    suite = SubElement(root, "testsuite", name=name, timestamp=f"{run.started_at:%Y-%m-%dT%H:%M:%S}")
    for result in run.scenarios:
        case = SubElement(suite, "testcase", name=inert(result.scenario_id), classname=name, file=inert(result.file))
        case.set("line", str(result.line))
        case.set("time", f"{sum(trial.latency_ms for trial in result.trials) / 1000:.3f}")
        if tag := _outcome(result.status, run.verdict):
            SubElement(case, tag, message=finding(result), type=result.status.value).text = describe(run, result)

    for scenario_id, reason in run.skipped.items():
        case = SubElement(suite, "testcase", name=inert(scenario_id), classname=name, time="0")
        SubElement(case, "skipped", message=inert(reason), type="skipped")
    headline, whole = summary.headline(run), summary.suite_finding(run)
    context = [summary.compared_with(run), *summary.notes(run), *(summary.stale_warning(run) or ())]
    details = "\n".join(filter(None, [headline, whole, *context, *(f"{label}: {text}" for label, text in facts(run))]))
    tag = _outcome(run.overall.status, run.verdict)
    required = {Verdict.FAIL: "failure", Verdict.ERROR: "error"}.get(run.verdict)
    if required and suite.find(f"*/{required}") is None:  # A tool that reads the file must reach the same verdict.
        tag = required
    if tag:
        case = SubElement(suite, "testcase", name="(whole suite)", classname=name, time="0")
        SubElement(case, tag, message=whole or headline).text = details
    SubElement(suite, "system-out").text = details

    totals = {key: str(len(suite.findall(path))) for key, path in _COUNTED.items()} | {"time": f"{run.duration_s:.3f}"}
    suite.attrib |= totals
    root.attrib |= totals
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _outcome(status: Status, verdict: Verdict) -> str | None:
    """Returns the JUnit element for a status, or None for a pass.

    A problem that does not block is `skipped`, which is how test runners mark an expected failure.
    """
    if status in (Status.PASSED, Status.IMPROVED):
        return None
    if status.fails and verdict is Verdict.FAIL:
        return "failure"
    return "error" if status is Status.UNSCORED and verdict is not Verdict.PASS else "skipped"
