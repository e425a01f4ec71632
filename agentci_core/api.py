"""The Python API, which does what `agentci eval` does. Import its names from `agentci_core`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.engine.background import Background
from agentci_core.engine.request import SuiteRequest
from agentci_core.model.run import Run
from agentci_core.redaction.known import reread_environment
from agentci_core.report.progress import NoProgress
from agentci_core.suite.select import select
from agentci_core.suite.suggest import suggest
from agentci_core.support.errors import InputError, out_of_resources

FileName = str | os.PathLike[str]


class EvaluateOptions(TypedDict, total=False):
    agent: FileName | None
    scenarios: FileName | Sequence[FileName]
    only: str | Sequence[str]
    tags: str | Sequence[str]
    against: str | None
    label: str | None
    settings: Mapping[str, object]
    cache: bool
    progress: bool


def evaluate(config: FileName | None = None, **options: Unpack[EvaluateOptions]) -> Run:
    """Runs a suite as `agentci eval` does, and returns the run, whatever its verdict.

    `config` is ./.agentci.yml by default. `agent`, `scenarios`, `only`, `tags`, `against` and `label` are the flags of
    those names, and `settings` maps config keys to values, as `--set` does. `cache=False` bypasses the judges' cache,
    and `progress=True` shows progress on standard error.

    Raises InputError for a wrong config, scenario or argument, and EvaluationError if something that the run needs is
    out of reach. It works on any thread, and inside a running event loop, which it blocks.
    """
    return _start(config, options).result()


async def evaluate_async(config: FileName | None = None, **options: Unpack[EvaluateOptions]) -> Run:
    """Does what `evaluate` does, and leaves the event loop free meanwhile. Cancelling it stops the agent."""
    return await _start(config, options).result_async()


def _start(config: FileName | None, options: EvaluateOptions) -> Background[Run]:
    for name in options.keys() - (known := EvaluateOptions.__optional_keys__):
        raise TypeError(f"There is no argument {name!r}. {suggest(name, known)}")

    def work(background: Background[Run]) -> Run:
        try:
            return _evaluate(config, options, background)
        except (OSError, MemoryError) as error:
            if lack := out_of_resources(error):
                raise lack from error
            raise

    return Background(work)


def _evaluate(config: FileName | None, options: EvaluateOptions, background: Background[Run]) -> Run:
    reread_environment()  # a notebook may have set a key since its last run, and that must be masked too
    agent, against = options.get("agent"), options.get("against")
    request = SuiteRequest.load(
        None if config is None else Path(config),
        agent=None if agent is None else os.fspath(agent),
        scenarios=_texts(options.get("scenarios", ())),
        settings=[_setting(key, value) for key, value in options.get("settings", {}).items()],
        cached=options.get("cache", True),
        label=options.get("label"),
    )
    request = replace(request, run_loop=background.run_loop, progress=None if options.get("progress") else NoProgress())
    only, tags = _texts(options.get("only", ())), _texts(options.get("tags", ()))
    select(request.suite, only, tags)  # a wrong filter is reported before the store is asked
    store = SuiteStore.open(request.suite)
    return request.evaluate(store.repo, *store.reference(against), only=only, tags=tags, ref=against)


def _texts(given: FileName | Sequence[FileName]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _setting(key: str, value: object) -> str:
    """Writes a setting as `--set` takes it, so that the run's command line reproduces it."""
    try:
        return f"{key}={json.dumps(value, default=os.fspath, ensure_ascii=False, allow_nan=False)}"
    except (TypeError, ValueError):
        fix = "Give text, a path, a number, a boolean, None, or a list or dict of those."
        raise InputError(f"The setting `{key}` has a value that a config cannot hold.", fix=fix) from None
