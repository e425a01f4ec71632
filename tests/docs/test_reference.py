"""The reference lists all that the product has, and nothing else."""

import re
import tomllib

import click
import pytest
import yaml
from pydantic import BaseModel

from agentci_core.cli.main import agentci
from agentci_core.model.config import Config, HttpAgent, ModelAgent
from agentci_core.model.judges import ModelRef
from agentci_core.model.mocks import ToolMock
from agentci_core.model.scenario import Scenario, SimulatedUser
from agentci_core.model.verdict import Status
from agentci_core.scoring.checks import registry
from agentci_core.scoring.checks.base import LocalCheck
from tests.docs.examples import PAGES, spans
from tests.docs.shell import flags_of, resolve, subcommands
from tests.helpers.parts import ROOT

OTHER_PROGRAMS_FLAGS = {"--heavy", "--user", "--rubric"} | {
    flag for file in ROOT.glob("benchmarks/*.py") for flag in re.findall(r'"(--[a-z-]+)"', file.read_text("utf-8"))
}


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def quoted(text):
    return re.findall(r"`([^`\n]+)`", text)


def rows(page, *headers):
    """For each name in the first column of the tables with these first headers, the other cells."""
    found = {}
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text_of(page)):
        header, _, *body = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
        )
        if any(" | ".join(header).startswith(start) for start in headers):
            found |= {name: cells[1:] for cells in body for name in quoted(cells[0])}
    return found


def leaves(group, prefix="agentci"):
    for name, command in subcommands(group).items():
        if isinstance(command, click.Group):
            yield from leaves(command, f"{prefix} {name}")
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield f"{prefix} {name}", command


def test_every_command_has_a_row_that_leads_to_each_of_its_flags():
    manual = text_of("commands.md")
    missing = []
    for name, command in leaves(agentci):
        group = name.rpartition(" ")[0]
        own = [line for line in manual.splitlines() if re.match(rf"\| [^|]*`({name}\b|{group}`)", line)]
        assert own, f"Give `{name}` a row in docs/commands.md"
        linked = [text_of(page.name) for page in ROOT.glob("docs/*.md") if f"]({page.name}" in "".join(own)]
        short = name.removeprefix("agentci ")
        assert short in "".join(own + linked), f"Describe `{name}` on the page that its row links"
        sections = [each for each in manual.split("\n## ") if f"`{short}`" in each.partition("\n")[0]]
        named = {"--config", "--set", *re.findall(r"--[a-z][\w-]*", "\n".join(own + linked + sections))}
        options = [{*each.opts, *each.secondary_opts} for each in command.params if isinstance(each, click.Option)]
        missing += [f"{name} {max(flags, key=len)}" for flags in options if not flags & named]

    assert not missing, f"Name {missing} in the command's row or section of docs/commands.md, or on a page it links"


def test_every_command_and_flag_explains_itself():
    for name, command in leaves(agentci):
        assert [each.name for each in command.params if isinstance(each, click.Option) and not each.help] == [], name
    assert "..." not in agentci.get_help(click.Context(agentci, terminal_width=80)).partition("Commands:")[2]


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_flags_in_prose_exist(page):
    every_flag = {"--help", *flags_of(agentci), *(flag for _, command in leaves(agentci) for flag in flags_of(command))}
    wrong = []
    for line, span in spans(page, "code_inline"):
        words = span.content.partition(" -- ")[0].split()
        flags = {word for word in words if re.fullmatch(r"--[a-z-]+", word)}
        if words[:1] == ["agentci"]:
            command, rest = resolve(words[1:])
            names_none = isinstance(command, click.Group) and rest and rest[0].islower() and rest[0] not in flags
            if names_none or flags - flags_of(command) - {"--help"}:
                wrong.append(f"{page}:{line}: {span.content}")
        elif words and words[0] in flags - every_flag - OTHER_PROGRAMS_FLAGS:
            wrong.append(f"{page}:{line}: {span.content}")

    assert wrong == []


def config_defaults(section=None, prefix=""):
    for key, value in section or Config():
        if isinstance(value, BaseModel) and not isinstance(value, ModelRef):
            yield from config_defaults(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value.model if isinstance(value, ModelRef) else value


def documented_config():
    of_judges = {f"judges.{key}": cells for key, cells in rows("judges.md", "Key under `judges`").items()}
    return {key: cells for key, cells in rows("configuration.md", "Key |").items() if key != "judges"} | of_judges


def test_the_configs_keys_are_those_listed():
    assert set(documented_config()) == set(dict(config_defaults()))


def test_the_listed_defaults_are_the_real_ones():
    listed = {key: cells[0] for key, cells in documented_config().items() if len(cells) == 2}
    stated = {key: re.split(r"[`\s;,]+", re.sub(r"(?<=\d),(?=\d)", "", cell)) for key, cell in listed.items()}
    empty = (None, [], {})
    real = {key: str(value).lower() for key, value in config_defaults() if key in stated and value not in empty}

    assert len(real) > 20
    assert {key: value for key, value in real.items() if value not in stated[key]} == {}


@pytest.mark.parametrize("page", [page for page in PAGES if page != "CHANGELOG.md"])
def test_dotted_keys_in_prose_exist(page):
    keys = set(dict(config_defaults()))
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    named = {
        key
        for _, span in spans(page, "code_inline")
        for key in re.findall(rf"(?<![\w/.])(?:{sections})\.\w+", span.content)
    }

    assert {key for key in named - keys if not key.endswith((".md", ".py"))} == set()


@pytest.mark.parametrize(
    ("model", "page", "shorthands"),
    [
        (Scenario, "scenarios.md", {"input", "difficulty"}),
        (SimulatedUser, "conversations.md", set()),
        (ToolMock, "mocks.md", set()),
        (ModelRef, "models.md", set()),
    ],
)
def test_a_mappings_keys_are_those_listed(model, page, shorthands):
    assert set(rows(page, "Key | Meaning", "Key | Default")) == model.model_fields.keys() | shorthands


def test_an_agents_keys_are_listed():
    listed = rows("configuration.md", "Key |")

    assert set(quoted(listed["agent_http"][-1])) == HttpAgent.model_fields.keys()
    assert set(quoted(listed["agent_model"][-1])) >= ModelAgent.model_fields.keys() - ModelRef.model_fields.keys()


def test_the_check_types_are_those_listed_with_all_their_settings():
    pages = {
        page: rows(page, "Type |", "`type` |") for page in ("checks.md", "tool-calls.md", "safety.md", "judges.md")
    }

    assert {name for listed in pages.values() for name in listed} == set(registry.names())
    assert set(rows("checks.md", "Setting |")) == LocalCheck.model_fields.keys() - {"type"}
    for name in registry.names():
        named = {word for page, listed in pages.items() if name in listed for word in quoted(text_of(page))}
        fields = registry.find(name).model_fields.items()
        assert {field.alias or key for key, field in fields if key not in LocalCheck.model_fields} <= named, name


def test_the_statuses_are_those_listed():
    assert set(rows("verdict.md", "Status |")) == set(Status)


def test_the_report_formats_are_those_listed():
    [option] = [each for each in resolve(["eval"])[0].params if "--format" in each.opts]

    assert set(rows("reports.md", "`--format` |")) == set(option.type.choices)


def test_the_actions_inputs_and_outputs_are_those_listed():
    action, inputs = yaml.safe_load((ROOT / "action.yml").read_text()), rows("action.md", "Input |")

    assert set(inputs) == set(action["inputs"])
    assert [name for name, spec in action["inputs"].items() if spec["default"] not in inputs[name][0]] == []
    assert set(rows("action.md", "Output |")) == set(action["outputs"])


def test_the_stacks_parameters_are_those_listed():
    template = yaml.load((ROOT / "template.yaml").read_text(), yaml.BaseLoader)

    assert set(rows("app.md", "Stack parameter |")) == set(template["Parameters"])


def test_the_architectures_packages_are_the_layers_that_imports_keep():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = [re.findall(r"[\w.]+", layer.replace("agentci_core.", "")) for layer in contracts[0]["layers"]]
    names = [name for layer in layers for name in layer]

    assert list(rows("architecture.md", "Package |")) == names[: names.index("model") + 1]
