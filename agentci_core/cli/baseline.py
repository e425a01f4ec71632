"""`agentci baseline`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentci_core.cli.options import Invocation, config_options, load_settings, running_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.sharding import shard_command, shard_options
from agentci_core.cli.stores import SuiteStore, find_run
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.engine.new_baseline import baseline_of_run, refusal
from agentci_core.engine.record import record
from agentci_core.errors import EvaluationError, InputError
from agentci_core.model.baseline import Baseline
from agentci_core.model.run import Run
from agentci_core.report.baseline import describe_baseline
from agentci_core.report.formats import render_json
from agentci_core.report.progress import open_progress
from agentci_core.store.runs import whole

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards


@click.group("baseline")
def command() -> None:
    """Record, choose or show what runs are compared with."""


@command.command("record")
@shard_options
@report_options
@running_options
@suite_options
def record_command(invocation: Invocation, shard: str | None, plan_file: Path | None, reports: Reports) -> int:
    """Run the suite and pool the result into the baseline. Failing scenarios are recorded as they are."""
    reports.spare(invocation.suite, plan_file)
    store = SuiteStore.open(invocation.suite)
    if shard is not None or plan_file:
        return shard_command(invocation, store, "baseline", reports, shard=shard, plan_file=plan_file)
    return record_and_save(invocation, store, store.nearest().baseline, reports)


def record_and_save(
    invocation: Invocation,
    store: SuiteStore,
    previous: Baseline | None,
    reports: Reports,
    shards: "Shards | None" = None,
) -> int:
    store.refuse_uncommitted()

    async def work() -> tuple[Run, EvaluationError | None]:
        async with open_progress() as progress:
            cache = invocation.cache_folder()
            return await record(
                store.suite,
                previous,
                save=store.save,
                progress=progress,
                cache_folder=cache,
                command=invocation.command,
                shards=shards,
            )

    run, unsaved = run_until_interrupted(work())
    reports.write(run)
    if unsaved:
        raise unsaved
    return run.verdict.exit_code


@command.command("set")
@click.argument("name", metavar="RUN")
@config_options
def set_command(name: str, config_file: Path | None, settings: Sequence[str]) -> None:
    """Make a stored run the baseline. RUN is an id, `last` or a file."""
    store = SuiteStore.open(load_settings(config_file, settings))
    run = whole(find_run(store.suite, name))
    if run.suite != store.suite.name:
        why = f"Run {run.run_id} is of the suite {run.suite!r}, and this is {store.suite.name!r}."
        raise InputError(why, fix="Name that suite's config with --config.")
    if refused := refusal({result.scenario_id: result.trials for result in run.scenarios}):
        raise refused
    baseline = baseline_of_run(run, store.nearest().baseline)
    store.store.save(baseline)
    if baseline.commit != (head := store.repo.commit() if store.repo else None):
        # Filed under today's commit too, or a nearer baseline would go on being used.
        store.store.save(baseline.model_copy(update={"commit": head, "dirty": True}))
    click.echo(describe_baseline(baseline), nl=False)


@command.command("show")
@click.option("--format", "-f", type=click.Choice(["rich", "json"]), default="rich", help="json gives all of it.")
@config_options
def show_command(format: str, config_file: Path | None, settings: Sequence[str]) -> None:
    """Show the baseline of this commit, or else the nearest one."""
    store = SuiteStore.open(load_settings(config_file, settings))
    if (baseline := store.nearest().baseline) is None:
        raise InputError(f"The suite {store.suite.name!r} has no baseline.", fix="Run `agentci baseline record`.")
    click.echo(render_json(baseline) if format == "json" else describe_baseline(baseline), nl=False)
