"""`agentci init`: sets up a first suite."""

import shlex
import sys

import click

from agentci_core.authoring.init.candidates import AgentCandidate
from agentci_core.authoring.init.plan import InitPlan, make_plan
from agentci_core.authoring.init.survey import Survey, configured_agent, named_agent
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.choice import choose_judges
from agentci_core.suite.load import load_config, load_suite
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import InputError
from agentci_core.support.text import inert
from agentci_core.support.units import listed

_MOST_OFFERED = 5


@click.command("init")
@click.option(
    "--agent",
    "-a",
    metavar="FILE[:FUNCTION]",
    help="Name the agent instead of detecting it. A service's URL works too.",
)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: take the likeliest agent, and apply all changes.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and write nothing.")
@click.option("--try", "try_it", is_flag=True, help="Then run one trial, without asking, to see that the agent works.")
def command(agent: str | None, yes: bool, dry_run: bool, try_it: bool) -> int:
    """Set up a first suite for the agent in this folder.

    Reads the code without running it, and writes a config, starter scenarios and a GitHub workflow. Changes to an
    existing config or workflow are shown first, and need your consent.
    """
    may_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (yes or dry_run)
    suite = load_config(None)
    survey = Survey(suite.root)
    found = [] if agent or configured_agent(survey, suite.config) else survey.candidates()[:_MOST_OFFERED]
    chosen = named_agent(survey, agent) if agent else _choose(survey, found, may_ask)
    plan = make_plan(survey, suite, chosen, run_until_interrupted(choose_judges(suite.config.judges)))
    _describe(plan, [each for each in found if each is not chosen])

    if plan.changes and (dry_run or suite.config_file or plan.needs_consent):
        _say("\n" + "\n".join(change.diff() for change in plan.changes))
        if dry_run or not (yes or (may_ask and click.confirm("Apply these changes?"))):
            _say("Nothing was changed.")
            _say(f"Next: {shlex.join(['agentci', 'init', *(('--agent', agent) if agent else ()), '--yes'])}")
            return 0
    _say("" if plan.changes else "\nEverything is up to date.")
    for change in plan.changes:
        change.apply()
        _say(f"{'Wrote' if change.old is None else 'Updated':12}{display_path(change.path)}")
    if plan.agent and (try_it or (may_ask and click.confirm(_offer(plan), default=plan.is_mocked))):
        return _try_once(plan)
    _advise(plan)
    return 0


def _choose(survey: Survey, found: list[AgentCandidate], may_ask: bool) -> AgentCandidate | None:
    """Asks which candidate is the agent, or takes the likeliest if it may not ask."""
    if not (may_ask and found[1:]):
        return next(iter(found), None)
    _say("".join(f"{number}. {each}\n" for number, each in enumerate(found, 1)))
    numbered = {str(number): each for number, each in enumerate(found, 1)}

    def read(reply: str) -> AgentCandidate:
        try:
            return numbered.get(reply.strip()) or named_agent(survey, reply.strip())
        except InputError as error:
            raise click.UsageError(inert(error.why)) from None

    choice: AgentCandidate = click.prompt("Which is the agent? Give its number, or FILE:FUNCTION", "1", value_proc=read)
    return choice


def _offer(plan: InitPlan) -> str:
    tools = "with its tools mocked" if plan.is_mocked else "and its tools are not mocked"
    return f"\nRun one trial now? It calls the agent's model, {tools}."


def _try_once(plan: InitPlan) -> int:
    """Runs the suite's first scenario once, and returns the exit code of that."""
    from agentci_core.cli.eval import command as evaluate

    first = load_suite(None).cases[0].scenario.scenario_id
    arguments = ["--only", first, "--no-replay", "--set", "num_runs=1", "--set", "must_pass={runs: 1, of: 1}"]
    _say("")
    with evaluate.make_context("eval", arguments) as context:
        code: int = evaluate.invoke(context)
    if code:
        _say("\nThe suite does not pass yet. Mend what the report names, and run `agentci eval`.")
    else:
        _advise(plan)
    return code


def _describe(plan: InitPlan, others: list[AgentCandidate]) -> None:
    rows = {
        "Agent": [str(plan.agent or "none found")],
        "Frameworks": sorted(each.title for each in plan.traits.frameworks),
        "Tools": [tool.name for tool in plan.traits.tools],
        "Prompts": plan.traits.prompts,
        "Or --agent": list(map(str, others)),
    }
    for title, values in rows.items():
        if values:
            _say(f"{title:12}{listed(values, 8)}")


def _advise(plan: InitPlan) -> None:
    """Prints the plan's notes and the next steps."""
    _say("")
    for note in plan.notes:
        _say(note)
    if not plan.agent:
        _say("Name the agent with --agent, or set `agent_command`, `agent_http` or `agent_model` in the config.")
        _say("Next: agentci init --agent FILE:FUNCTION")
        return
    if plan.keys:
        _say(f"Set these here, and as secrets of the repository: {', '.join(plan.keys)}.")
    ways = ["agentci ingest TRACES"]
    if "agent_entry" in plan.agent.settings:
        ways.append("agentci record -- pytest")
    if prompt := next((each for each in plan.traits.prompts if ":" not in each), None):
        ways.append(f"agentci generate --prompt {shlex.quote(prompt)}")
    _say(f"For scenarios about what your agent is for: {', '.join(f'`{way}`' for way in ways)}.")
    _say("After a run, `agentci report --open` shows its answers, and `agentci dashboard` all runs so far.")
    _say("Next: agentci eval")


def _say(text: str) -> None:
    click.echo(inert(text))
