"""`agentci generate`: has a model write scenarios."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.authoring.generate.rules import PolicyDocument, Rule, read_policy
from agentci_core.authoring.generate.writer import Writer, choose_writing_model
from agentci_core.authoring.scenario_file import ScenarioFile, default_file, ids_in_other_files
from agentci_core.cli.options import config_options, load_settings
from agentci_core.cli.writing import mode_of, say, say_next, say_written
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.suite import Suite
from agentci_core.support.errors import EvaluationError
from agentci_core.support.text import inert
from agentci_core.support.units import count, dollars


@click.command("generate")
@click.option(
    "--prompt", required=True, type=Path, metavar="FILE", help="The system prompt or policy, in Markdown or plain text."
)
@click.option(
    "--count",
    "-n",
    "wanted",
    type=click.IntRange(1, 500),
    default=20,
    metavar="N",
    help="How many scenarios to write, up to 500. The default is 20.",
)
@click.option(
    "--output",
    "-o",
    type=Path,
    metavar="FILE",
    help="Write to this .yml, .json or .jsonl file. The default is generated.yml among the suite's scenarios.",
)
@click.option("--append", is_flag=True, help="Add to the output file, starting with the rules that it does not cover.")
@click.option("--replace", is_flag=True, help="Overwrite the output file.")
@click.option("--model", metavar="MODEL", help="The model that writes the scenarios. The default is the first judge.")
@click.option("--list", "list_", is_flag=True, help="Only list the rules. Needs no model.")
@config_options
def command(
    prompt: Path,
    wanted: int,
    output: Path | None,
    append: bool,
    replace: bool,
    model: str | None,
    list_: bool,
    config_file: Path | None,
    settings: Sequence[str],
) -> None:
    """Have a model write scenarios from a system prompt or policy."""
    policy = read_policy(prompt)
    if list_:
        _list(policy, {})
        return
    mode = mode_of(append, replace)
    suite = load_settings(config_file, settings)
    default = default_file(suite, "generated.yml")
    output = output or default
    file = ScenarioFile(output, mode, [prompt, suite.config_file])
    writer = Writer(policy, file, file.ids | ids_in_other_files([output], suite, joins=output == default))
    ledger = Ledger(suite.config.budget_usd, suite.config.prices)
    try:
        run_until_interrupted(_generate(writer, wanted, suite, model, ledger))
    finally:
        _report(writer, ledger)
    if writer.written < wanted:
        why = writer.failure or "The model kept repeating itself, or left scenarios out."
        fix = f"Fix that or try another --model, and add the rest with --append --count {wanted - writer.written}."
        raise EvaluationError(f"Only {writer.written} of {count(wanted, 'scenario')} could be written. {why}", fix=fix)
    say_next(output, suite, config_file, settings)


async def _generate(writer: Writer, wanted: int, suite: Suite, name: str | None, ledger: Ledger) -> None:
    model = await choose_writing_model(suite, name)
    say(f"Asking {model.model} for {count(wanted, 'scenario')}.")
    async with open_models(ledger, concurrency=suite.config.judges.concurrency, cache_folder=None) as models:
        await writer.write(wanted, models, model, lambda written: say(f"{written} of {wanted}"))


def _list(policy: PolicyDocument, marks: dict[Rule, str]) -> None:
    """Prints the rules by section, each after its entry in `marks`."""
    section = ""
    for rule in policy.rules:
        if rule.section != section:
            section = rule.section
            click.echo(inert(f"\n{section}"))
        click.echo(inert(f"{rule.line:>5}  {'rule' if rule.binds else 'fact'}  {marks.get(rule, '')}{rule.text}"))
    binding = sum(rule.binds for rule in policy.rules)
    click.echo(f"\n{count(binding, 'rule')} and {count(len(policy.rules) - binding, 'fact')}.")


def _report(writer: Writer, ledger: Ledger) -> None:
    """Prints which rules are covered, what was written and what it cost."""
    if writer.written:
        numbers = {rule: len(writer.plan.kinds[rule.id]) for rule in writer.policy.rules}
        marks = {rule: f"{count(n, 'scenario') if n else 'uncovered':<13}" for rule, n in numbers.items()}
        _list(writer.policy, marks)
        if left := [rule.binds for rule, number in numbers.items() if not number]:
            uncovered = f"{count(sum(left), 'rule')} and {count(left.count(False), 'fact')}"
            click.echo(f"Uncovered: {uncovered}. To cover them, run again with --append --count {min(len(left), 500)}.")
        say_written(writer.written, writer.file.path)
    if writer.duplicates:
        say(f"Dropped {count(writer.duplicates, 'near-duplicate')}.")
    for name, used in ledger.usage().models.items():
        cost = "price unknown" if used.cost_usd is None else dollars(used.cost_usd)
        say(f"{name}: {count(used.calls, 'call')}, {cost}.")
