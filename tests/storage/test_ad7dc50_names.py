"""Everything that the docs of commit ad7dc50 name must still exist. Users' scripts, configs and plugins rely on it.

ad7dc50/names.txt was listed from that commit, whose own tests held its docs to its code. Remove a line only together
with an upgrade step in the changelog.
"""

import dataclasses
import json
from pathlib import Path

import click
import pytest
import yaml

from agentci_core.cli.main import agentci
from agentci_core.model.verdict import Status, Verdict
from agentci_core.scoring.checks import base, registry
from tests.app.conftest import shared_stack, stack
from tests.helpers.dashboard import serving
from tests.helpers.parts import ROOT

__all__ = ["shared_stack", "stack"]

FILES = Path(__file__).with_name("ad7dc50")


def named(kind):
    lines = (FILES / "names.txt").read_text().splitlines()
    names = {line.removeprefix(f"{kind} ") for line in lines if line.startswith(f"{kind} ")}
    assert names
    return names


def commands(command=agentci, name="agentci"):
    """Yields each command, each of its flags, and each choice of a flag or argument."""
    yield name
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts] if isinstance(parameter, click.Option) else []
        yield from (f"{name} {flag}" for flag in flags)
        for choice in getattr(parameter.type, "choices", ()):
            yield " ".join([name, *sorted(flags, key=len)[-1:], str(choice)])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from commands(command.get_command(context, word), f"{name} {word}")


def schema_keys(file):
    """Yields the dotted keys of a published JSON Schema. Checks are listed apart, since they occur in many places."""
    schema = json.loads((ROOT / "schemas" / file).read_text())

    def walk(node, prefix):
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            yield from walk(schema["$defs"][node["$ref"].rpartition("/")[2]], prefix)
        branches = [each for word in ("anyOf", "oneOf", "allOf") for each in node.get(word, [])]
        for branch in (*branches, *map(node.get, ("items", "then", "else"))):
            yield from walk(branch, prefix)
        for key, child in node.get("properties", {}).items():
            yield prefix + key
            if key != "checks" and prefix.count(".") < 3:
                yield from walk(child, f"{prefix}{key}.")

    return walk(schema, "")


def checks():
    for name in registry.names():
        yield name
        yield from (f"{name}.{field.alias or key}" for key, field in registry.find(name).model_fields.items())


def action(file):
    definition = yaml.safe_load((ROOT / file).read_text())
    return (f"{section}.{name}" for section in ("inputs", "outputs") for name in definition[section])


def plugin_interface():
    yield from dir(base)
    yield from (f"Evidence.{field.name}" for field in dataclasses.fields(base.Evidence))
    yield from (f"Observation.{position}.{name}" for position, name in enumerate(base.Observation._fields))
    yield from (f"LocalCheck.{name}" for name in dir(base.LocalCheck))


PRESENT = {
    "command": commands,
    "config": lambda: schema_keys("config.json"),
    "scenario": lambda: schema_keys("scenarios.json"),
    "check": checks,
    "status": lambda: map(str, Status),
    "verdict": lambda: map(str, Verdict),
    "action": lambda: action("action.yml"),
    "host-action": lambda: action("action/host/action.yml"),
    "plugin": plugin_interface,
}


@pytest.mark.parametrize("kind", PRESENT)
def test_every_name_still_exists(kind):
    assert sorted(named(kind) - set(PRESENT[kind]())) == []


def test_every_route_of_the_app_still_answers(stack):
    def status(route):
        method, path = route.split()
        return stack.http.request(method, stack.url + path).status_code

    assert status("POST /api/v1/unknown") == 404
    assert [route for route in named("app") if status(route) in (404, 405)] == []


def test_every_route_of_the_dashboard_still_answers(project):
    run_id = json.loads((FILES / "command_line" / "marks.jsonl").read_bytes().splitlines()[0])["run_id"]
    project.write(f".agentci/runs/{run_id}.jsonl", (FILES / "command_line" / "run.jsonl").read_bytes())
    mark = {"scenario_id": "refund", "side": "head", "index": 0, "right": False}

    with serving(project) as dashboard:
        dashboard.settled("api/runs")
        for route in sorted(named("dashboard"), reverse=True):  # so that a mark is set before the marks are read
            method, path = route.split()
            if method == "WS":
                with dashboard.live() as live:
                    assert path == "/api/live" and live.ping().wait(60)
            else:
                reply = dashboard.request(method, path[1:], json=mark if method == "PUT" else None)
                assert reply.status_code == 200, (route, reply.text)
