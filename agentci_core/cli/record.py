"""`agentci record`: turns the agent's calls in the user's tests into scenarios."""

import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from agentci_core.authoring.record.command import run_recorded
from agentci_core.authoring.record.scenarios import input_style, scenarios_of, warnings_for
from agentci_core.authoring.scenario_file import ScenarioFile, default_for_real_data, ids_in_other_files
from agentci_core.cli.options import config_options
from agentci_core.cli.writing import mode_of, say, say_next, say_what_is_unredacted, say_written
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.redaction.names import load_analyzer
from agentci_core.suite.load import load_config
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import InputError
from agentci_core.support.units import count


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option("--agent", "-a", help="The agent: a Python FILE or MODULE (add :FUNCTION unless it is `run`).")
@click.option(
    "--output",
    "-o",
    type=Path,
    metavar="FILE",
    help="Write to this .yml, .json or .jsonl file. The default is recorded.yml among the suite's scenarios, "
    "or in .agentci/drafts if names cannot be redacted.",
)
@click.option("--append", is_flag=True, help="Add to the output file.")
@click.option("--replace", is_flag=True, help="Overwrite the output file.")
@click.option("--max", "most", type=click.IntRange(1), metavar="N", help="Keep the first N new scenarios.")
@click.option(
    "--filter", "wanted", default="", metavar="REGEX", help="Keep only calls whose input or test name matches."
)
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
    known = file.ids | ids_in_other_files([file.path], suite, joins=True)
    if redact:
        load_analyzer()  # fails now, and not after the tests have run

    status, calls = run_recorded(suite, words)
    if status:
        say(f"The command {_describe_exit(status)}.")
    result = scenarios_of(suite, calls, wanted=pattern, known=known, most=most, redact=redact)
    for why, number in result.left_out.items():
        say(f"Left out: {count(number, 'call')} that {excerpt(why)}.")
    if drafts := result.drafts:
        file.write(drafts)
        say_written(len(drafts), file.path)
        say_what_is_unredacted(by_default=not output, redact=redact)
        for warning in warnings_for(drafts, calls):
            say(warning)
        if style := input_style(calls):
            say(f"The agent takes {style}, which its signature does not say. Add `agent_input: {style}` to the config.")
            settings = [*settings, f"agent_input={style}"]
        say_next(file.path, suite, config_file, settings, agent)
    elif result.has_repeats:
        say("There is nothing new.")
    else:
        raise _nothing_recorded(suite, bool(calls))
    return 1 if status else 0


def _nothing_recorded(suite: Suite, was_called: bool) -> InputError:
    if was_called:
        return InputError("Nothing was recorded: every call was left out.", fix="See the reasons above.")
    return InputError(
        f"Nothing was recorded: the command finished no call of `{suite.config.agent_function}` "
        f"in {suite.config.agent_entry}.",
        fix="Check `agent_function`. The command's Python must inherit the environment, and run without -E, -I or -S.",
    )


def _describe_exit(status: int) -> str:
    """Describes an exit status, which is negative for a signal."""
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"exited with code {status}"
