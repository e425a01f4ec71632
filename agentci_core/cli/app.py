"""`agentci app`: registers the GitHub App for a deployed stack, and checks it."""

import click

from agentci_core.support.errors import InputError

_stack = click.option(
    "--stack",
    "name",
    default="agentci",
    show_default=True,
    help="The name of the CloudFormation stack that SAM deployed.",
)
_region = click.option("--region", help="The stack's AWS region, if not your default.")


@click.group()
def command() -> None:
    """Set up and check the optional GitHub App."""


@command.command()
@_stack
@_region
@click.option("--org", help="The organisation that owns the repositories. By default your own account.")
@click.option("--name", "app_name", help="The App's name, which must be free on GitHub. The browser lets you edit it.")
@click.option("--replace", is_flag=True, help="Replace the App that the stack already holds.")
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
def create(
    name: str, region: str | None, org: str | None, app_name: str | None, replace: bool, no_browser: bool
) -> None:
    """Register the App on GitHub, and store its secrets in the stack."""
    from agentci_core.app_setup.manifest import register
    from agentci_core.app_setup.stack import Stack

    def show(address: str) -> None:
        click.echo(f"Confirm the App in a browser on this machine: {address}")
        if not no_browser:
            click.launch(address)

    stack = Stack(name, region)
    if (held := stack.secrets()) and not replace:
        fix = "Check it with `agentci app verify`, or pass --replace."
        raise InputError(f"The stack {name} already holds the App {held.app_id}.", fix=fix)
    page = register(stack, app_name or (f"AgentCI {org}" if org else "AgentCI")[:34], org, show)
    click.echo(
        "The App is registered, and its secrets are stored. Next:\n"
        f"  1. Install it: {page}/installations/new\n"
        f"  2. Set `baselines.store` and the repository variable AGENTCI_APP_URL to {stack.url}\n"
        "  3. Add the workflow from examples/app, and run `agentci app verify`."
    )


@command.command()
@_stack
@_region
def verify(name: str, region: str | None) -> int:
    """Check the deployed function and the App's registration.

    Sends the function a signed ping. Exits with 1 if anything is wrong.
    """
    from agentci_core.app_setup import verify as checks  # `--help` does not pay for boto3
    from agentci_core.app_setup.stack import Stack
    from agentci_core.support.text import one_line

    wrong = False
    for status in checks.verify(Stack(name, region)):
        if status.problem:
            click.echo(f"WRONG  {one_line(f'{status.part}: {status.problem}', 600)}\n       Fix: {status.fix}")
        else:
            click.echo(f"ok     {one_line(status.part)}")
        wrong |= bool(status.problem)
    return int(wrong)
