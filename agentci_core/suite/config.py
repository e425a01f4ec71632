"""Reads the config file, applies the overrides and validates the result."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentci_core.model.config import AGENT_KINDS, Config
from agentci_core.model.config import CONFIG_NAMES as CONFIG_NAMES
from agentci_core.model.suite import Suite
from agentci_core.suite.aadi import translate
from agentci_core.suite.env_files import declare_project_secrets
from agentci_core.suite.overrides import apply
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path, read_text, require_readable
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.suite.validation import describe, validate
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo

_ROOT_SUITE = "default"


def read_config(config_file: Path | None, overrides: Mapping[str, Any]) -> tuple[Suite, LocatedValue]:
    """Returns a suite without cases, and its settings as they were written, which errors can point into."""
    config_file = config_file or _find_config()
    if config_file and config_file.is_dir():
        raise InputError("This is a folder, and not a config.", fix=f"Name its {CONFIG_NAMES[0]}.", file=config_file)
    root = (config_file.absolute().parent if config_file else Path.cwd()).resolve()
    config_file = config_file and root / config_file.name
    written = translate(apply(overrides, _read_file(config_file)), root)
    config = validate(Config, written)
    _refuse_booleans_as_numbers(config.model_dump(exclude_unset=True), written, ())
    _refuse_mixed_agents(config, written)
    if config.baselines.use_latest and config.baselines.address and not config.name:
        why = "`baselines.use_latest` needs a `name`: every repository's unnamed suite has the same one."
        raise written.error(("baselines", "use_latest"), why, "Add the `name` of the suite whose baselines you mean.")
    if (prompt := config.own_model and config.own_model.system_prompt) and os.path.exists(root / prompt):  # noqa: PTH110
        require_readable(root / prompt)
    top = repository_root(root)
    config = config.model_copy(
        update={
            "agent_entry": config.agent_entry and _relative(config.agent_entry, root, top),
            "scenarios_path": [_relative(pattern, root, top) for pattern in config.scenarios_path],
        }
    )
    declare_project_secrets(config, root, top)
    name = config.name or _default_name(root.relative_to(top).as_posix())
    files = [config_file] if config_file else []
    return Suite(name=name, config=config, root=root, config_file=config_file, cases=[], files=files), written


def repository_root(root: Path) -> Path:
    """Returns the repository's root, or `root` itself outside a repository."""
    return repo.root if (repo := Repo.find(root)) else root


def _default_name(folder: str) -> str:
    """Names a suite after its folder. A folder called `default` must not collide with the root's suite."""
    return {".": _ROOT_SUITE, _ROOT_SUITE: f"./{_ROOT_SUITE}"}.get(folder, folder)


def _relative(path: str, root: Path, top: Path) -> str:
    """Makes a path inside the repository relative. Otherwise a checkout of another commit would use this one's file."""
    sign = "!" if path.startswith("!") else ""
    path = path.removeprefix(sign)
    inside = Path(path).is_absolute() and Path(os.path.normpath(path)).is_relative_to(top)
    return sign + (os.path.relpath(path, root) if inside else path)


def _find_config() -> Path | None:
    found = [Path(name) for name in CONFIG_NAMES if os.path.lexists(name)]
    if len(found) > 1:
        raise InputError(f"Both {' and '.join(CONFIG_NAMES)} are here.", fix="Remove one, or name one with --config.")
    return found[0] if found else None


def _read_file(config_file: Path | None) -> LocatedValue:
    file = display_path(config_file) if config_file else ""
    documents = read_yaml(read_text(config_file), file) if config_file else []
    if not documents:
        return SourceLocation(file).holding({})
    if len(documents) > 1:
        raise documents[1].error((), "A second YAML document starts here.", "Remove the `---` above it.")
    if not isinstance(documents[0].value, dict):
        why = f"A config is a mapping of keys to values, not {describe(documents[0].value)}."
        raise documents[0].error((), why, "Write lines like `agent_entry: agent.py`.")
    return documents[0]


def _refuse_booleans_as_numbers(resolved: dict[str, Any], written: LocatedValue, keys: tuple[str, ...]) -> None:
    """Refuses `true` or `false` where a number belongs. Pydantic would read `timeout: true` as one second."""
    for key, given in written.part(*keys).value.items():
        if isinstance(given, dict) and isinstance(resolved.get(key), dict):
            _refuse_booleans_as_numbers(resolved[key], written, (*keys, key))
        elif isinstance(given, bool) and type(resolved.get(key)) in (int, float):
            raise written.error((*keys, key), f"`{key}` cannot be {describe(given)}.", "Make it a number.")


def _refuse_mixed_agents(config: Config, written: LocatedValue) -> None:
    kinds = [kind for kind in written.value if kind in AGENT_KINDS and getattr(config, kind)]
    if len(kinds) > 1:
        why = f"`{kinds[1]}` is a second agent, after `{kinds[0]}` ({written.locate((kinds[0],))})."
        raise written.error((kinds[1],), why, "Keep one. Each agent needs a suite of its own.")
    if config.test_report and not config.test_command:
        raise written.error(("test_report",), "`test_report` belongs to `test_command`.", "Set that, or remove this.")
    if kinds and not config.agent_entry and "agent_function" in config.model_fields_set:
        why = f"`agent_function` belongs to `agent_entry`, but the agent is `{kinds[0]}`."
        raise written.error(("agent_function",), why, "Remove it.")
