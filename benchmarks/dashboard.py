"""How soon each view of the dashboard appears in Chromium, over a large store.

python -m benchmarks.dashboard [--runs 5000] [--scenarios 10000] [--keep FOLDER]

The two newest runs are large. The others are copies of a few small ones, under other ids and times.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser

from tests.helpers.browser import running_chromium
from tests.helpers.dashboard import serving
from tests.helpers.project import Project

AGENT = """if True:
    import os, random
    def run(request):
        asked = request["messages"][-1]["content"]
        wrong = asked.endswith("7?") and random.random() < 0.1 or "BROKEN" in os.environ and asked.endswith(" 3?")
        text = ("No. " if wrong else "A refund in 30 days. ") + "We are sorry that your order came late. " * 12
        return {"output": text, "tool_calls": [{"name": "look_up", "arguments": {"order": 42}, "result": "late"}]}
"""
CHECKS = [{"type": "contains", "value": "refund"}, {"type": "regex", "pattern": r"\d+ days"}]
SMALL_SUITE, ORIGINALS = 20, 4
APPEARED = """() => new Promise(done => {
    const ready = () => document.querySelector("main h1") && !document.querySelector("[aria-busy=true]");
    const look = () => requestAnimationFrame(ready() ? done : look);
    look();
})"""


def write_suite(project: Project, size: int) -> None:
    scenarios = [
        {"scenario_id": f"order_{n}", "category": f"topic_{n % 5}", "input": f"Where is order {n}?", "checks": CHECKS}
        for n in range(size)
    ]
    project.suite(AGENT, scenarios)


def make_store(project: Project, runs: int, scenarios: int) -> None:
    folder = project.root / ".agentci" / "runs"
    write_suite(project, SMALL_SUITE)
    project.run("baseline", "record")
    for number in range(ORIGINALS):
        project.run("eval", env={} if number else {"BROKEN": "1"})
    originals = [log.read_text() for log in sorted(folder.iterdir())]
    for number in range(runs - len(originals) - 2):
        text = originals[number % len(originals)]
        header = json.loads(text.partition("\n")[0])["header"]
        started = datetime.now(UTC) - timedelta(hours=number + 1)
        run_id = f"{started:%Y%m%d-%H%M%S}-{number:09x}"
        text = text.replace(header["run_id"], run_id).replace(header["started_at"], started.isoformat())
        (folder / f"{run_id}.jsonl").write_text(text)
    write_suite(project, scenarios)
    project.run("eval")
    project.run("eval", env={"BROKEN": "1"})


def views(project: Project) -> dict[str, str]:
    *_, small, before, large = sorted(log.stem for log in (project.root / ".agentci" / "runs").iterdir())
    return {
        "Runs": "runs",
        "Runs, searched": "runs?q=order_3",
        "Trends": "trends",
        "Trends of a scenario": "trends?scenario=order_3",
        "Flakiest and costliest": "hotspots",
        "A small run": f"run?id={small}",
        "The large run": f"run?id={large}",
        "A scenario of it": f"scenario?run={large}&id=order_3",
        "Two large runs compared": f"compare?before={before}&after={large}",
    }


def seconds_to_appear(browser: Browser, url: str) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.evaluate(APPEARED)
        seconds = time.perf_counter() - started
        assert not page.query_selector("main [role=alert]"), page.inner_text("main")
        return seconds


def table(project: Project, browser: Browser) -> Iterator[str]:
    times: dict[str, list[float]] = {name: [] for name in views(project)}
    for name, view in views(project).items():
        shutil.rmtree(project.root / ".agentci" / "catalog", ignore_errors=True)
        with serving(project) as dashboard:
            times[name].append(seconds_to_appear(browser, f"{dashboard.url}#/{view}"))
    shutil.rmtree(project.root / ".agentci" / "catalog", ignore_errors=True)
    with serving(project) as dashboard:
        started = time.perf_counter()
        while dashboard.get("api/runs", limit=1)["indexing"]:
            time.sleep(0.5)
        indexing = time.perf_counter() - started
    with serving(project) as dashboard:
        for _ in range(2):
            for name, view in views(project).items():
                times[name].append(seconds_to_appear(browser, f"{dashboard.url}#/{view}"))
            dashboard.get(f"api/{view}")  # the gate is still at work on the comparison, and would slow the next view
    yield "| View | Just started, with no index | First visit, with an index | Again |\n| --- | --- | --- | --- |"
    yield from (f"| {name} | {' | '.join(f'{each:.2f} s' for each in seconds)} |" for name, seconds in times.items())
    yield f"\nThe index was complete after {indexing:.0f} s."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--scenarios", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="make the store here, or use the one that is here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_chromium() as browser:
        project = Project(options.keep or Path(scratch))
        if not (project.root / ".agentci").exists():
            make_store(project, options.runs, options.scenarios)
        seconds_to_appear(browser, "data:text/html,<main><h1>Chromium's own start is not the dashboard's")
        print("\n".join(table(project, browser)))


if __name__ == "__main__":
    main()
