"""Finds changed dependencies. They are installed before any agent starts, so the base would inherit them."""

import re
from pathlib import Path

from agentci_core.engine.base_side.head import Head
from agentci_core.suite.workflows import is_action_copy

_PYTHON_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|uv\.(lock|toml)|setup\.(py|cfg)|(poetry|pdm)\.lock|Pipfile(\.lock)?|pylock[^/]*\.toml"
    r"|\.python-version|[^/]*(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/.*\.(txt|in))$"
)
_OTHER_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?|\.nvmrc|\.node-version"
    r"|Gemfile(\.lock)?|composer\.(json|lock)|environment\.ya?ml|conda-lock\.yml|pixi\.(toml|lock)|flake\.(nix|lock)"
    r"|(docker-)?compose[^/]*\.ya?ml|\.tool-versions)$"
)


def changed_python_manifest(head: Head) -> str | None:
    return _changed(head, _PYTHON_MANIFEST)


def changed_other_dependencies(head: Head) -> str | None:
    """Says which manifest changed, of those from which AgentCI cannot install."""
    if path := _changed(head, _OTHER_MANIFEST):
        return f"{path} changed, and AgentCI cannot install the base's version. Merge that change by itself first."
    return None


def _changed(head: Head, manifest: re.Pattern[str]) -> str | None:
    """A team's copy of the Action has manifests too, and they are not the agent's."""
    for path in filter(manifest.search, sorted(head.changed)):
        if not any(is_action_copy(head.root / folder) for folder in Path(path).parents[:-1]):
            return path
    return None
