"""Turns the config's `variants` and the flag `--variant` into one suite for each variant."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from agentci_core.model.config import AGENT_KINDS, VARIABLE_NAME, VARIANT_NAME, Config
from agentci_core.model.suite import Suite
from agentci_core.redaction import declare_secret, excerpt, redact
from agentci_core.redaction.known import declare_variables
from agentci_core.suite.config import read_config
from agentci_core.suite.explain import without_secrets
from agentci_core.suite.load import load_requested_suite
from agentci_core.suite.overrides import Overrides, read_setting
from agentci_core.suite.readers.source import LocatedValue, SourceLocation
from agentci_core.suite.suggest import suggest
from agentci_core.support.errors import InputError

UNCHANGED = "current"
"""The name of the variant that changes nothing."""
AGENT_KEYS = (
    *AGENT_KINDS,
    *("agent_function", "agent_context", "agent_input", "agent_python", "model_endpoints", "capture", "test_report"),
    *("tools", "follows_mocks", "setup", "teardown", "timeout", "isolate"),
)
"""The keys that a variant may change. All others say what is asked, how it is scored or how the experiment runs."""
_SHORT_FORMS = {"agent_model": "model", "agent_mcp.model": "model", "agent_http": "url"}
_FLAG = SourceLocation("--variant")
_EXAMPLE = "--variant small:env.MODEL=gpt-4o-mini"


@dataclass(frozen=True)
class VariantSuite:
    """The suite as one variant runs it."""

    name: str
    suite: Suite
    env: Mapping[str, str]
    settings: list[str]
    """What it changes, as `KEY=VALUE` with secrets masked."""


@dataclass
class _Changes:
    keys: dict[str, LocatedValue] = field(default_factory=dict)
    env: dict[str, LocatedValue] = field(default_factory=dict)

    def add(self, key: str, written: LocatedValue) -> None:
        section, _, name = key.partition(".")
        if section == "env":
            self._add_variables(name, written)
        elif section in AGENT_KEYS:
            self.keys.update(_leaves(key, written))
        elif section in Config.model_fields:
            why = f"A variant cannot change `{section}`, since all variants must be run and scored alike."
            raise written.error((), why, "Set it for the whole experiment, in the config or with --set.")
        elif re.fullmatch(r"[A-Z_][A-Z\d_]*", key):
            raise written.error((), f"`{key}` is not a config key.", f"For a variable, write `env.{key}`.")
        else:
            raise written.error((), f"Unknown key `{excerpt(key, 100)}`.", suggest(section, ["env", *AGENT_KEYS]))

    def _add_variables(self, name: str, written: LocatedValue) -> None:
        if not name and isinstance(written.value, dict):
            for each in written.value:
                self._add_variables(each, written.part(each))
        elif re.fullmatch(VARIABLE_NAME, name) and isinstance(written.value, str) and "\0" not in written.value:
            self.env[name] = written
        else:
            raise written.error((), "`env` needs a variable's name and a text.", "Write `env.NAME=VALUE`.")


def load_variants(settings: Suite, overrides: Mapping[str, Any], flags: Sequence[str]) -> list[VariantSuite]:
    """Loads the variants that the flags name, or else the config's. A lone one gets the unchanged config before it."""
    written = read_config(settings.config_file, overrides)[1]
    configured = {name: _configured(written.part("variants", name)) for name in settings.config.variants}
    chosen = _from_flags(flags, configured) if flags else configured
    if len(chosen) == 1:
        chosen = {UNCHANGED: _Changes()} | chosen
    if len(chosen) < 2:
        fix = f"Add `variants` to the config, or give {_EXAMPLE}."
        raise InputError("An experiment needs a variant to compare with.", fix=fix)
    load = partial(load_requested_suite, settings.config_file)
    unchanged = cache(partial(load, overrides))
    variants = [
        _variant(name, changes, load(Overrides.over(overrides, changes.keys)) if changes.keys else unchanged())
        for name, changes in chosen.items()
    ]
    for variant in variants[1:]:
        if _asked(variant.suite) != _asked(variants[0].suite):
            why = f"The variant `{variant.name}` has other scenarios than `{variants[0].name}`."
            raise InputError(why, fix="Let it change only the agent, or their pass rates cannot be compared.")
    return variants


def _asked(suite: Suite) -> dict[str, str]:
    return {case.scenario.scenario_id: case.fingerprint for case in suite.cases}


def _configured(written: LocatedValue) -> _Changes:
    changes = _Changes()
    for key in written.value or {}:
        changes.add(key, written.part(key))
    return changes


def _from_flags(flags: Sequence[str], configured: Mapping[str, _Changes]) -> dict[str, _Changes]:
    chosen: dict[str, _Changes] = {}
    for flag in flags:
        name, colon, setting = flag.partition(":")
        if not re.fullmatch(VARIANT_NAME, name) or (setting and "=" not in setting):
            raise _FLAG.error("This is neither NAME nor NAME:KEY=VALUE.", f"Write it like {_EXAMPLE}.")
        if not colon and name not in (UNCHANGED, *configured, *chosen):
            raise _FLAG.error(f"The config has no variant `{name}`.", suggest(name, [UNCHANGED, *configured]))
        changes = chosen.setdefault(name, configured.get(name) or _Changes())
        if setting.startswith("env."):  # a variable's value is text, whatever YAML would make of it
            key, _, text = setting.partition("=")
            changes.add(key, _FLAG.holding(text))
        elif setting:
            changes.add(*read_setting(setting, _FLAG.file))
    return chosen


def _leaves(key: str, written: LocatedValue) -> Iterator[tuple[str, LocatedValue]]:
    """Splits a mapping into dotted keys, so that a variant which names another model keeps the system prompt."""
    value = written.value
    if isinstance(value, dict) and value and all(re.fullmatch(r"[^.\s\d][^.\s]*", name) for name in value):
        for name in value:
            yield from _leaves(f"{key}.{name}", written.part(name))
    else:
        yield f"{key}.{_SHORT_FORMS[key]}" if isinstance(value, str) and key in _SHORT_FORMS else key, written


def _variant(name: str, changes: _Changes, suite: Suite) -> VariantSuite:
    env = {variable: _expanded(written) for variable, written in changes.env.items()}
    declare_variables(env)
    config = suite.config
    if not (config.agent_entry or config.agent_program or config.setup):
        slots = config.model_dump_json(include=set(AGENT_KINDS))
        if unread := [variable for variable in env if f"${{{variable}}}" not in slots]:
            why = f"The variant `{name}` sets {unread[0]}, but AgentCI starts no program that could read it."
            fix = "Change one of the agent's keys, such as `agent_model.model` or `agent_http.url`."
            raise changes.env[unread[0]].error((), why, fix)
    given = changes.keys | {f"env.{variable}": written for variable, written in changes.env.items()}
    return VariantSuite(name, suite, env, [_shown(key, written.value) for key, written in given.items()])


def _expanded(written: LocatedValue) -> str:
    """Fills each `${NAME}` from the environment. Its value counts as a secret, as it does in a header."""

    def value_of(slot: re.Match[str]) -> str:
        if not (value := os.environ.get(slot[1])):
            raise written.error((), f"The variable {slot[1]} is not set.", "Set it, or write the value itself.")
        declare_secret(value)
        return value

    return re.sub(r"\$\{(\w+)\}", value_of, written.value)


def _shown(key: str, value: Any) -> str:
    masked = json.loads(without_secrets("--set", f"{key}={json.dumps(value, ensure_ascii=False)}").partition("=")[2])
    return redact(f"{key}={masked if isinstance(masked, str) else json.dumps(masked, ensure_ascii=False)}")
