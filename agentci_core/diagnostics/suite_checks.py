"""Checks a suite's agent, scenarios, judges, store and baseline, for `agentci status`."""

import os
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal, NamedTuple

from agentci_core.agents.agent import Say
from agentci_core.agents.connect import open_agent
from agentci_core.agents.functions import Functions, open_functions
from agentci_core.agents.interpreter import activated, find_python, folders_upward
from agentci_core.agents.model_agent import ECHO
from agentci_core.authoring.init.candidates import Traits
from agentci_core.authoring.init.node import SUFFIXES
from agentci_core.authoring.init.survey import Survey, configured_agent
from agentci_core.authoring.init.workflow_file import has_manifest
from agentci_core.baselines.lookup import Lookup
from agentci_core.engine.suite_models import models_called, needs_panel, other_models, owners_in
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import NO_JUDGE_ADVICE, NO_JUDGE_PROBLEM, choose_judges
from agentci_core.llm.endpoint import listing_of, locate
from agentci_core.llm.errors import SetUpWrongly
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.model_table import listing
from agentci_core.llm.models import open_models
from agentci_core.model.baseline import Baseline
from agentci_core.model.judges import ModelRef
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer, Exchange
from agentci_core.runs.log import read_run
from agentci_core.scoring.calibration.examples import MARKS_FILE
from agentci_core.scoring.checks.run import score_checks
from agentci_core.suite.config import repository_root
from agentci_core.suite.env_files import read_env_files
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import AgentCIError, InputError
from agentci_core.support.units import age, at_commit, count, listed

_RECORD = "Run `agentci baseline record`, or push to the default branch."
_NOTICE_DAYS = 90


Level = Literal["ok", "warning", "fault", "skipped"]


class Diagnosis(NamedTuple):
    """The result of one check of the set-up, with what to do about it."""

    level: Level
    text: str
    fix: str = ""

    @classmethod
    def of(cls, error: AgentCIError) -> "Diagnosis":
        """Turns an error into a fault."""
        text = str(AgentCIError(error.why, file=error.file, line=error.line))
        return cls("fault", text, error.fix or "Correct that, and run `agentci status` again.")


async def check_agent(suite: Suite) -> AsyncIterator[Diagnosis]:
    """Checks that the agent starts and has its keys. The agent is not asked anything."""
    config = suite.config
    env_files = list(read_env_files(config, suite.root, repository_root(suite.root)))
    unset = (name for name in agent_keys(suite) if not os.environ.get(name))
    if missing := [name for name in unset if not any(file.get(name) for file in env_files)]:
        fix = "Set that, or put it in the .env that the agent loads."
        yield Diagnosis("warning", f"Its code seems to need {', '.join(missing)}.", fix)
    async with (
        open_models(Ledger(None), concurrency=None, cache_folder=None) as models,
        open_agent(suite, models) as agent,
    ):
        await agent.converse(_say_nothing)
    if config.agent_entry:
        yield Diagnosis("ok", f"{config.agent_entry}:{config.agent_function} imports in {find_python(suite)}")
    elif command := config.agent_command or config.test_command:
        yield _check_command(suite, command, "agent_command" if config.agent_command else "test_command")
    elif config.agent_http:
        yield Diagnosis("ok", "The service starts" if config.agent_http.start else "A service, which was not contacted")
    elif config.agent_mcp:
        yield Diagnosis("ok", "The MCP server starts" if config.agent_mcp.command else "An MCP server at a URL")
        yield check_model(config.agent_mcp.model)
    elif config.agent_model:
        yield Diagnosis("ok", ECHO) if config.agent_model.model == ECHO else check_model(config.agent_model)


def agent_keys(suite: Suite) -> list[str]:
    """Lists the secret variables that the agent's source code seems to read."""
    return _traits(suite).keys


def lacks_packages(suite: Suite) -> bool:
    """Says whether a Python agent uses a framework that the Docker action would find in no manifest."""
    config = suite.config
    if not config.agent_entry or config.agent_python or any(map(has_manifest, folders_upward(suite.root))):
        return False
    return bool(_traits(suite).frameworks)


def _traits(suite: Suite) -> Traits:
    if not (suite.config.agent_entry or suite.config.agent_program):
        return Traits()
    survey = Survey(suite.root)
    agent = configured_agent(survey, suite.config)
    return survey.traits_of_agent(agent) if agent and agent.file else Traits()


async def _say_nothing(say: Say) -> Answer:
    """Holds a conversation of no turns, which is enough to start the agent's worker or service."""
    return Answer()


def _check_command(suite: Suite, words: list[str], key: str) -> Diagnosis:
    path = activated(find_python(suite), os.environ).get("PATH")
    if not shutil.which(suite.root / words[0] if os.sep in words[0] else words[0], path=path):
        return Diagnosis("fault", f"There is no program {words[0]!r}.", f"Install it, or correct `{key}`.")
    for word in words[1:]:
        if word.endswith((".py", ".sh", *SUFFIXES)) and not set(word) & set(" =") and not (suite.root / word).exists():
            return Diagnosis("fault", f"There is no file {word!r}.", f"Build it, or correct `{key}`.")
    return Diagnosis(
        "ok", f"{words[0]} is installed; {'the command was not' if key == 'agent_command' else 'no test was'} run"
    )


def check_store(suite: Suite) -> Iterator[Diagnosis]:
    """Checks that the local state folder can be written. The store itself has been read by now."""
    folder = suite.root / ".agentci"
    nearest = folder if folder.exists() else suite.root
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield Diagnosis("fault", f"{folder} cannot be written.", "Make it a folder that you may write to.")
    else:
        yield Diagnosis("ok", f"{suite.config.baselines.store_in_cli} can be read")


def check_baseline(suite: Suite, lookup: Lookup) -> Iterator[Diagnosis]:
    """Checks the baseline's age, its level, its judges and how many of the scenarios it covers."""
    if not (lookup.baseline and lookup.origin):
        yield Diagnosis("warning", "There is none, so every failing scenario blocks.", _RECORD)
        return
    baseline, limit = lookup.baseline, timedelta(days=min(suite.config.baselines.max_age_days, 10**6))
    old = datetime.now(UTC) - baseline.recorded_at
    text = f"Recorded {age(old)} ago{at_commit(baseline.commit, baseline.dirty)}"
    if why := lookup.origin.blocks_only:
        yield Diagnosis("fault" if old > limit else "warning", f"{text}. It excuses no failure: {why}.", _RECORD)
    elif old > limit * 0.75:
        yield Diagnosis("warning", f"{text}, and `baselines.max_age_days` is {limit.days}.", _RECORD)
    else:
        yield Diagnosis("ok", text)
    if baseline.level and baseline.level.below:
        fix = "Fix that, or run `agentci baseline record --accept REASON` on the default branch."
        yield Diagnosis("warning", f"It is below the accepted level in {listed(baseline.level.below, 5)}.", fix)
    prints = {name: pool.fingerprint for name, pool in baseline.scenarios.items()}
    ids = [
        case.scenario.scenario_id for case in suite.cases if prints.get(case.scenario.scenario_id) != case.fingerprint
    ]
    if ids:
        covered = f"{len(suite.cases) - len(ids):,} of {count(len(suite.cases), 'scenario')}"
        yield Diagnosis("warning", f"It covers {covered}. New or edited: {listed(ids, 5)}.", _RECORD)
    if (index := baseline.replay) and suite.config.replay:
        share, *misses = index.summary()
        yield Diagnosis("warning" if misses else "ok", "\n".join([share, *misses]))
    panel = [judge.model for judge in suite.config.judges.models]
    if panel and baseline.judges and not set(panel) <= set(baseline.judges):
        yield Diagnosis(
            "warning", f"Other judges scored it ({listed(baseline.judges)}), so it is not compared.", _RECORD
        )


_EMPTY_ANSWER = Answer(tool_calls=[], retrieved=[], status_code=200, cost_usd=0)


async def check_scenarios(suite: Suite) -> AsyncIterator[Diagnosis]:
    """Counts the scenarios, and warns of those that an empty answer would pass."""
    if suite.config.reports_in_junit:
        yield Diagnosis("skipped", "This runner lists its tests only by running them.")
        return
    yield Diagnosis(
        "ok", f"{count(len(suite.cases), 'scenario')} in {count(len({c.file for c in suite.cases}), 'file')}"
    )
    async with open_functions(suite) as functions:
        weak = [case for case in suite.cases if await _passes_empty_answer(case.scenario, functions, suite)]
    if weak:
        places = listed([f"{case.scenario.scenario_id} ({case.file}:{case.line})" for case in weak])
        fix = "Add a check on what the answer must hold, such as {type: contains, value: ...}, or a rubric."
        yield Diagnosis("warning", f"An empty answer would pass {places}.", fix)


async def _passes_empty_answer(scenario: Scenario, functions: Functions, suite: Suite) -> bool:
    if any(map(_is_judged_for_content, owners_in([scenario]))):
        return False
    said = (scenario.script or [scenario.opening]) if scenario.has_turns else []
    answer = _EMPTY_ANSWER.model_copy(
        update={"transcript": [Exchange(input=text, answer=_EMPTY_ANSWER) for text in said]}
    )
    scores = await score_checks(scenario, answer, functions=functions, min_score=suite.config.baselines.min_score)
    return all(score.passed for score in scores)


def _is_judged_for_content(owner: Scenario | Turn) -> bool:
    """Checks for a judged check that an empty answer would fail.

    No judge is called, so this is assumed of all but negated ones.
    """
    return owner.rubric is not None or any(check.judged and not check.negate for check in owner.checks)


async def check_judges(suite: Suite) -> AsyncIterator[Diagnosis]:
    """Checks that the suite has the judges that it needs, and that each model has its key."""
    judges = suite.config.judges
    needed = needs_panel(suite)
    panel = await choose_judges(judges) if needed or judges.models else []
    if not panel and needed:
        yield Diagnosis("fault", NO_JUDGE_PROBLEM, NO_JUDGE_ADVICE)
    elif not panel:
        yield Diagnosis("ok", "No scenario needs one")
    elif not judges.models:
        yield Diagnosis("warning", "The panel depends on which keys are set.", "Run `agentci init` to pin it.")
    for diagnosis in (
        *_check_each_model(judges.with_helpers(panel), needed),
        *_check_each_model(other_models(suite), needed=True),
    ):
        yield diagnosis


def check_marks(suite: Suite) -> Iterator[Diagnosis]:
    """Checks that the dashboard's marks can be read. No verdict depends on them, so a broken file is only a warning."""
    if not (file := suite.root / MARKS_FILE).exists():
        return
    from agentci_core.suite.labels import read_examples  # slow to import, and most suites have no marks

    try:
        marks = count(len(read_examples(file)), "mark")
    except InputError as error:
        yield Diagnosis.of(error)._replace(level="warning")
    else:
        yield Diagnosis("ok", f"{marks} in {display_path(file)}; `agentci calibrate` measures the judges against them")


def _check_each_model(models: Iterable[ModelRef], needed: bool) -> Iterator[Diagnosis]:
    for diagnosis in dict.fromkeys(check_model(model) for model in models):
        yield diagnosis._replace(level="warning") if diagnosis.level == "fault" and not needed else diagnosis


def check_model(model: ModelRef) -> Diagnosis:
    """Checks that a model has an address and a key, without calling it."""
    try:
        return Diagnosis("ok", f"{model.model} at {locate(model).host}; it was not called")
    except SetUpWrongly as error:
        return Diagnosis("fault", error.problem, error.advice)


async def check_models(suite: Suite, baseline: Baseline | None) -> AsyncIterator[Diagnosis]:
    """Warns of models that are retired or soon will be, and checks that a budget has the prices that it needs."""
    called, judges = await models_called(suite), suite.config.judges
    named = {model.model: listing_of(model) for model in (*called, *judges.with_helpers(judges.models))}
    for name, entry in named.items():
        for diagnosis in _check_retirement(name, entry):
            yield diagnosis
    for name in _agents_models(suite, baseline):
        for diagnosis in _check_retirement(f"The agent's model {name}", listing(name)):
            yield diagnosis
    require_prices(suite, called)


def _agents_models(suite: Suite, baseline: Baseline | None) -> list[str]:
    """Returns the models that the agent called in the last local run or in the baseline, whichever is newer."""
    with suppress(InputError):  # there may be no run
        run = read_run(suite.root, "last")
        is_newer = not baseline or run.started_at >= baseline.recorded_at
        if run.suite == suite.name and run.usage.agent_models and is_newer:
            return run.usage.agent_models
    return baseline.agent_models if baseline else []


def _check_retirement(name: str, entry: Mapping[str, Any]) -> Iterator[Diagnosis]:
    """Warns of a model's retirement date. It is no fault, since a gateway or a contract may keep a model for longer."""
    try:
        day = date.fromisoformat(entry.get("deprecation_date", ""))
    except ValueError:
        return
    days = (day - datetime.now(UTC).date()).days
    if days <= _NOTICE_DAYS:
        when = f"is to be retired on {day}, in {count(days, 'day')}" if days > 0 else f"was retired on {day}"
        successor = f"its successor, {entry['successor_model']}," if "successor_model" in entry else "another model"
        yield Diagnosis("warning", f"{name} {when}.", f"Move to {successor} and record a new baseline.")
