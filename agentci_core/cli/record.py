"""`agentci record`"""

import re
import signal
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from agentci_core.authoring.drafts import ANSWERS_AT_ALL, draft_scenario
from agentci_core.authoring.recorded_calls import episodes_of, unreplayable_tools
from agentci_core.authoring.recording import Take, run_recorded
from agentci_core.authoring.scenario_file import Draft, ScenarioFile, ids_beside
from agentci_core.cli.options import config_options
from agentci_core.cli.writing import default_for_real_data, mode_of, say, say_next, say_what_is_unredacted, say_written
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.redaction.known import declare_variables
from agentci_core.redaction.names import load_analyzer
from agentci_core.suite.load import load_config
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import InputError
from agentci_core.support.units import count

_KNOWN = "repeated a scenario"


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option("--agent", "-a", help="A Python FILE or MODULE, with :FUNCTION if it is not `run`.")
@click.option("--output", "-o", type=Path, metavar="FILE", help="A .yml, .json or .jsonl file.")
@click.option("--append", is_flag=True, help="Add to the file's scenarios.")
@click.option("--replace", is_flag=True, help="Overwrite the file.")
@click.option("--max", "most", type=click.IntRange(1), metavar="N", help="Keep the first N new scenarios.")
@click.option("--filter", "wanted", default="", metavar="REGEX", help="Keep calls whose input or test matches.")
@click.option("--redact/--no-redact", default=True, help="Replace secrets and personal data. On by default.")
@config_options
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    agent: str | None,
    output: Path | None,
    append: bool,
    replace: bool,
    most: int | None,
    wanted: str,
    redact: bool,
    config_file: Path | None,
    settings: Sequence[str],
    words: Sequence[str],
) -> int:
    """Turn the agent's calls in your tests into scenarios.

    COMMAND runs your tests or a script, once, with the real tools.
    """
    mode = mode_of(append, replace)
    try:
        pattern = re.compile(wanted, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"--filter is no regex: {error}.", fix="Put a backslash before ( ) [ ] * + ?.") from None
    suite = load_config(config_file, from_flags(agent=agent, settings=settings))
    path = output or default_for_real_data(suite, "recorded.yml", redact=redact)
    file = ScenarioFile(path, mode, [suite.config_file])
    known = file.ids | ids_beside([file.path], suite, joins=True)
    if redact:
        load_analyzer()  # a broken model must not cost the recording

    status, takes = run_recorded(suite, words)
    if status:
        say(f"The command {_ending(status)}.")
    drafts, dropped = _draft(suite, takes, pattern, known, redact)
    if most and len(drafts) > most:
        dropped["went past --max"] = len(drafts) - most
    for why, number in dropped.items():
        say(f"Left out: {count(number, 'call')} that {excerpt(why)}.")
    if drafts := drafts[:most]:
        file.write(drafts)
        say_written(len(drafts), file.path)
        say_what_is_unredacted(by_default=not output, redact=redact)
        _warn(drafts, takes)
        if style := next(filter(None, (take.get("request", {}).get("agent_input") for take in takes)), None):
            say(f"The agent takes {style}, which its signature does not say. Add `agent_input: {style}` to the config.")
            settings = [*settings, f"agent_input={style}"]
        say_next(file.path, suite, config_file, settings, agent)
    elif _KNOWN in dropped:
        say("There is nothing new.")
    else:
        raise _nothing_recorded(suite, bool(takes))
    return 1 if status else 0


def _draft(
    suite: Suite, takes: list[Take], pattern: re.Pattern[str], known: set[str], redact: bool
) -> tuple[list[Draft], Counter[str]]:
    """The new scenarios, and why each other call makes none."""
    for name, value in {setting for take in takes for setting in take["environ"].items()}:
        declare_variables({name: value})
    episodes, skipped = episodes_of(takes)
    drafts: dict[str, Draft] = {}
    for episode in episodes:
        if not any(pattern.search(str(text)) for text in (episode.origin, *episode.said)):
            skipped.append("did not match --filter")
            continue
        draft = draft_scenario(episode, judged=bool(suite.config.judges.models), redact=redact)
        if draft["scenario_id"] in known or draft["scenario_id"] in drafts:
            skipped.append(_KNOWN)
        else:
            drafts[draft["scenario_id"]] = draft
    return list(drafts.values()), Counter(skipped)


def _warn(drafts: list[Draft], takes: list[Take]) -> None:
    if missing := sorted({path for take in takes for path in take.get("missing", ())}):
        say(f"`tools` names what is no function: {', '.join(missing)}. Correct that, and record again.")
    if real := sorted({mock["name"] for draft in drafts for mock in draft["tool_mocks"] if mock.get("real")}):
        say(f"These are handoffs, and will run for real: {', '.join(real)}.")
    if opaque := unreplayable_tools(takes):
        say(
            f"No mock can give what these returned: {', '.join(opaque)}. "
            "Their scenarios fail until you write one, or `real: true`."
        )
    if weak := sum(ANSWERS_AT_ALL in draft.get("checks", ()) for draft in drafts):
        say(f"In {count(weak, 'scenario')}, the wording is not checked. Add checks, or set `judges.models`.")


def _nothing_recorded(suite: Suite, was_called: bool) -> InputError:
    if was_called:
        return InputError("Nothing was recorded: every call was left out.", fix="See the reasons above.")
    return InputError(
        f"Nothing was recorded: the command finished no call of `{suite.config.agent_function}` "
        f"in {suite.config.agent_entry}.",
        fix="Check `agent_function`. The command's Python must inherit the environment, and run without -E, -I or -S.",
    )


def _ending(status: int) -> str:
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"exited with code {status}"
