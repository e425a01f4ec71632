"""`agentci experiment`: runs variants of the agent side by side, and compares them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import click

from agentci_core.cli.options import SuiteRequest, filter_options, live_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.engine.experiment.running import run_experiment
from agentci_core.engine.interrupt import Interrupted, run_until_interrupted
from agentci_core.gate.experiment import DEFAULT_MARGIN
from agentci_core.report.experiment import EXPERIMENT_FORMATS, experiment_pieces
from agentci_core.suite.select import select
from agentci_core.suite.variants import load_variants
from agentci_core.support.errors import EvaluationError, InputError


@click.command("experiment")
@click.option(
    "--variant",
    "flags",
    multiple=True,
    metavar="NAME:KEY=VALUE",
    help="Run a variant with this config key or `env.VARIABLE` changed. NAME alone picks one of the config's. "
    "May be repeated.",
)
@click.option(
    "--margin",
    type=float,
    default=DEFAULT_MARGIN * 100,
    metavar="POINTS",
    help="The loss in pass rate that still counts as no worse, in percentage points. The default is 10.",
)
@filter_options
@partial(report_options, offered=EXPERIMENT_FORMATS)
@live_options
@partial(suite_options, settings_only=True)  # the config may leave the agent to its variants
def command(
    request: SuiteRequest,
    flags: Sequence[str],
    margin: float,
    only: Sequence[str],
    tags: Sequence[str],
    reports: Reports,
) -> int:
    """Compare variants of the agent, such as other models.

    Each is compared with the first on quality, cost and latency. No baseline is read or written. Exits with 0 whatever
    it finds, and with 3 if some scenario could not be compared.
    """
    if not 1 <= margin <= 50:
        raise InputError(f"--margin cannot be {margin:g}.", fix="Give percentage points from 1 to 50, such as 5.")
    loaded = load_variants(request.suite, request.overrides, flags)
    variants = [replace(variant, suite=select(variant.suite, only, tags)) for variant in loaded]
    for variant in variants:
        reports.refuse_overwriting(variant.suite)
    running = run_experiment(variants, margin=margin / 100, cache_folder=request.cache_folder())
    experiment = run_until_interrupted(running)
    reports.write_each(partial(experiment_pieces, experiment), fix="Give --output a file that you may write.")
    if experiment.ending == "cancelled":
        raise Interrupted(None)
    return 0 if experiment.is_complete else EvaluationError.exit_code
