"""Changes that act before any agent starts, so that the base would inherit them: dependencies and CI settings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentci_core.engine.base_side.errors import BaseUnusable
from agentci_core.engine.base_side.head import Head
from agentci_core.errors import InputError
from agentci_core.suite.readers.source import read_text, require_readable
from agentci_core.suite.readers.yaml_text import read_yaml

_PYTHON_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|uv\.(lock|toml)|setup\.(py|cfg)|(poetry|pdm)\.lock|Pipfile(\.lock)?|pylock[^/]*\.toml"
    r"|\.python-version|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)
_OTHER_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?|\.nvmrc|\.node-version"
    r"|Gemfile(\.lock)?|composer\.(json|lock)|environment\.ya?ml|conda-lock\.yml|pixi\.(toml|lock)|flake\.(nix|lock)"
    r"|(docker-)?compose[^/]*\.ya?ml|\.tool-versions)$"
)
_CI_SETTINGS = re.compile(
    r"^(\.github/(workflows|actions)/|\.circleci/|\.buildkite/|\.gitlab-ci\.yml$|Jenkinsfile$|azure-pipelines\.yml$)"
    r"|(^|/)(\.env(rc|\.[^/]*)?|\.?mise\.toml)$"
)
_SCRIPT = re.compile(r"([\w.-]+\.(?:sh|env))\b|\b(?:python[\d.]*|uv run|node|tsx) +([\w./-]+\.\w+)")
_ONLY_A_SECRET = re.compile(r"\$\{\{\s*(secrets\.\w+|github\.token)\s*\}\}")
_SETS_NOTHING = re.compile(r"actions/(checkout|cache|upload-artifact)[@/]|agentci/action[@/]")
_SEPARATELY = "Merge that change by itself first."


def changed_python_manifest(head: Head) -> str | None:
    return next(filter(_PYTHON_MANIFEST.search, sorted(head.changed)), None)


def refuse_other_dependencies(head: Head) -> None:
    if path := next(filter(_OTHER_MANIFEST.search, sorted(head.changed)), None):
        raise BaseUnusable(f"{path} changed, and AgentCI cannot install the base's own version of it. {_SEPARATELY}")


def refuse_ci_changes(head: Head, tree: Path) -> None:
    """A pull request can switch the model through `env:`. The base would then be just as bad, and excuse it."""
    workflows = "".join(map(_text_of, (tree / ".github/workflows").glob("*.y*ml")))
    scripts = {Path(name).name for match in _SCRIPT.findall(workflows) for name in match}
    for path in sorted(head.changed):
        used_by_ci = Path(path).name in scripts or _CI_SETTINGS.search(path)
        if used_by_ci and ((tree / path).exists() or not _only_runs_agentci(head.root / path)):
            raise BaseUnusable(f"{path} changed, and the base would inherit whatever CI sets up with it. {_SEPARATELY}")


def _text_of(workflow: Path) -> str:
    require_readable(workflow)
    return workflow.read_text(errors="replace")


def _only_runs_agentci(file: Path) -> bool:
    """Whether a new workflow, such as the one that adopts AgentCI, can give the agent nothing but secrets."""
    try:
        [workflow] = (document.value for document in read_yaml(read_text(file), file.name))
        settings = list(_settings(workflow))
    except (InputError, ValueError):
        return False
    if file.parent.name != "workflows" or not isinstance(workflow, dict):
        return False
    return all(_is_harmless(key, value) for key, value in settings)


def _is_harmless(key: object, value: Any) -> bool:
    if key == "env":
        return isinstance(value, dict) and all(_ONLY_A_SECRET.fullmatch(str(each)) for each in value.values())
    if key == "uses":
        return bool(_SETS_NOTHING.match(str(value)))
    return key not in ("run", "container", "services")


def _settings(node: Any) -> Iterator[tuple[object, Any]]:
    if isinstance(node, dict):
        yield from node.items()
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _settings(child)
