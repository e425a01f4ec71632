"""The Python API, which does what `agentci eval` does. Import its names from `agentci_core`."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack, cast

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.engine.request import SuiteRequest
from agentci_core.model.run import Run
from agentci_core.redaction.known import reread_environment
from agentci_core.report.progress import NoProgress
from agentci_core.suite.select import select
from agentci_core.suite.suggest import suggest
from agentci_core.support.background import Background
from agentci_core.support.errors import InputError, out_of_resources

FileName = str | os.PathLike[str]
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("config", "agent", "scenarios"), ((str, os.PathLike), "a path")),
    **dict.fromkeys(("only", "tags", "against", "label"), ((str,), "text")),
    "settings": ((Mapping,), "a dict of config keys and their values"),
}
_LISTS = ("scenarios", "only", "tags")


class EvaluateOptions(TypedDict, total=False):
    agent: FileName | None
    scenarios: FileName | Sequence[FileName] | None
    only: str | Sequence[str] | None
    tags: str | Sequence[str] | None
    against: str | None
    label: str | None
    settings: Mapping[str, object] | None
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
    _check_types({"config": config, **options})

    def work(background: Background[Run]) -> Run:
        try:
            return _evaluate(config, options, background)
        except (OSError, MemoryError) as error:
            if lack := out_of_resources(error):
                raise lack from error
            raise

    return Background(work)


def _check_types(arguments: Mapping[str, object]) -> None:
    if callable(arguments.get("agent")):
        why = "`agent` cannot be a function or an object, since the agent runs in processes of its own."
        raise InputError(why, fix='Put it in a file, and name that, as in `agent="agent.py:run"`.')
    for name, (kinds, wanted) in _KINDS.items():
        given = arguments.get(name)
        is_list = name in _LISTS and isinstance(given, Collection) and not isinstance(given, str)
        for each in cast("Collection[object]", given) if is_list else [] if given is None else [given]:
            if not isinstance(each, kinds):
                why = f"`{name}` cannot take a value of the type {type(each).__name__}."
                raise InputError(why, fix=f"Give {wanted}{', or a list of those' if name in _LISTS else ''}.")


def _evaluate(config: FileName | None, options: EvaluateOptions, background: Background[Run]) -> Run:
    reread_environment()  # a notebook may have set a key since its last run, and that must be masked too
    agent, against = options.get("agent"), options.get("against")
    request = SuiteRequest.load(
        None if config is None else Path(config),
        agent=None if agent is None else os.fspath(agent),
        scenarios=_texts(options.get("scenarios")),
        settings=[_setting(key, value) for key, value in (options.get("settings") or {}).items()],
        cached=options.get("cache", True),
        label=options.get("label"),
    )
    request = replace(request, run_loop=background.run_loop, progress=None if options.get("progress") else NoProgress())
    only, tags = _texts(options.get("only")), _texts(options.get("tags"))
    select(request.suite, only, tags)  # a wrong filter is reported before the store is asked
    store = SuiteStore.open(request.suite)
    return request.evaluate(store.repo, *store.reference(against), only=only, tags=tags, ref=against)


def _texts(given: FileName | Sequence[FileName] | None) -> list[str]:
    if given is None:
        return []
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _setting(key: str, value: object) -> str:
    """Writes a setting as `--set` takes it, so that the run's command line reproduces it."""
    try:
        return f"{key}={json.dumps(value, default=os.fspath, ensure_ascii=False, allow_nan=False)}"
    except (TypeError, ValueError):
        fix = "Give text, a path, a number, a boolean, None, or a list or dict of those."
        raise InputError(f"The setting `{key}` has a value that a config cannot hold.", fix=fix) from None
