"""Starts the `agentci` command, and turns errors into messages and exit codes."""

import gc
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import cast

import click

from agentci_core.agents.pydantic_plugins import disable_pydantic_plugins
from agentci_core.support.errors import AgentCIError, EvaluationError, out_of_resources
from agentci_core.support.text import inert, use_utf8_output

COMMANDS = (
    "init",
    "status",
    "eval",
    "baseline",
    "plan",
    "merge",
    "compare",
    "experiment",
    "report",
    "history",
    "dashboard",
    "record",
    "ingest",
    "generate",
    "import",
    "demo",
    "config",
    "schema",
    "judge",
    "calibrate",
    "app",
)
INTERRUPTED = 130
_NOT_ON_WINDOWS = (
    "Error: AgentCI needs Linux or macOS. On Windows, install it inside WSL (`wsl --install`), or run its image:\n"
    '  docker run --rm -v "${PWD}:/work" -w /work ghcr.io/agentci/action:v1 agentci eval'
)


class _LazyGroup(click.Group):
    """Imports a subcommand's module only when it is called, which keeps the start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"agentci_core.cli.{cmd_name}{'_' if iskeyword(cmd_name) else ''}")
        gc.freeze()  # imported objects live until the exit, so garbage collection can skip them
        return cast(click.Command, module.command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:  # Click would suggest only what it has imported
            from agentci_core.suite.suggest import suggest

            ctx.fail(f"No such command {args[0]!r}. {suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agentci-core", prog_name="agentci")
def agentci() -> None:
    """A quality gate for LLM agents. Begin with `agentci demo`, or in your agent's folder with `agentci init`.

    Exit codes: 0 pass, 1 fail, 2 wrong usage or input, 3 something could not be evaluated.
    """


def _say(message: str) -> None:
    try:
        click.echo(inert(message), err=True)
    except OSError:  # a full or closed log must not change the exit code, here or in the flush at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _describe_crash(error: Exception) -> str:
    import traceback

    if lack := out_of_resources(error):
        return f"Error: {lack}"
    return f"{traceback.format_exc()}This is a fault in AgentCI. Please report it with the text above."


def main() -> None:
    if sys.platform == "win32":  # before any command's module, which would fail to import
        print(_NOT_ON_WINDOWS, file=sys.stderr)
        sys.exit(2)
    gc.set_threshold(100_000, 100)  # imports and trials make many objects and little garbage
    use_utf8_output()
    disable_pydantic_plugins()
    try:
        code = agentci.main(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = 2
    except (click.Abort, KeyboardInterrupt):
        _say("Interrupted.")
        code = INTERRUPTED
    except AgentCIError as error:
        _say(f"Error: {error}")
        code = error.exit_code
    except Exception as error:
        _say(_describe_crash(error))
        code = EvaluationError.exit_code  # Python's own would be 1, which says that the agent got worse
    gc.freeze()  # skips the last garbage collection, since the exit frees everything
    sys.exit(code)
