"""`agentci compare`: gives the verdict on one stored run against another."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.cli.options import config_options, load_settings
from agentci_core.cli.output import Reports, report_options
from agentci_core.engine.compare import EarlierRun, compare_with
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.model.run import Run
from agentci_core.runs.find import find_run
from agentci_core.runs.log import whole


@click.command("compare")
@click.argument("earlier", metavar="A")
@click.argument("later", metavar="B")
@click.option("--explain", is_flag=True, help="Have a judge describe what changed. Without a judge, show a diff.")
@report_options
@config_options
def command(
    earlier: str, later: str, explain: bool, config_file: Path | None, settings: Sequence[str], reports: Reports
) -> int:
    """Compare two stored runs without running the agent.

    Gives the verdict on run B, with run A as its baseline, and the cost of a trial in each. Each is a run's id, `last`
    or a file.
    """
    suite = load_settings(config_file, settings)
    reports.refuse_overwriting(suite, earlier, later)
    before: Run | None = whole(find_run(suite, earlier))
    assert before
    kept = EarlierRun.of(before)
    before = before if explain else None  # frees its memory before the later run is read
    after = whole(find_run(suite, later))

    async def work() -> Run:
        run = await compare_with(kept, after)
        if not before:
            return run
        from agentci_core.engine.explain_changes import with_explanations  # the judges are slow to import

        return await with_explanations(suite, before, run)

    run = run_until_interrupted(work())
    reports.write(run)
    return run.verdict.exit_code
