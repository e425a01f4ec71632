"""Matches a tool's name in a check with the name under which the agent called it."""

import re
from fnmatch import fnmatchcase

from agentci_core.runtime.mocks.choice import tool_name

_AFTER_PREFIX = re.compile(r"__|[./:]")
_AFTER_WORD = re.compile(r"_+")
_NO_PREFIX = re.compile(r"(?:^|_)(?:get|list|check|view|read|find|preview|validate|undo|cancel|can|is)_+$")
"""Verbs that make another tool of a name: `check_refund` is not `refund`."""


def is_named(called: str, name: str) -> bool:
    """Tells whether `name` surely means this tool. It may have wildcards, and may leave out the tool's server."""
    return _is_path_of(called, name) or any(_fits(ending, name) for ending in _endings(called, _AFTER_PREFIX))


def may_be_named(called: str, name: str) -> bool:
    """Tells whether `name` may mean this tool. A ban asks this, so that no spelling lets a tool slip by."""
    if is_named(called, name):
        return True
    called, name = (text.casefold().replace("-", "_") for text in (called, name))
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        if not tool:  # as in Claude's permissions, this is every tool of the server
            return _fits(called, f"mcp__{server}__*")
        if tool.strip("*?") and _fits(called, tool):  # the call does not say which server it went to
            return True
        name = f"{server}__{tool}"
    # Some clients join the server and the tool with one underscore, so only `mcp` shows that there is a prefix.
    endings = _endings(called, _AFTER_WORD if called.startswith("mcp_") and "__" not in called else _AFTER_PREFIX)
    return any(_fits(_AFTER_PREFIX.sub("_", ending), _AFTER_PREFIX.sub("_", name)) for ending in endings)


def may_have_prefix(called: str, name: str) -> bool:
    """Tells whether this may be the tool `name` behind a prefix and one underscore, as in `crm_delete_account`."""
    if may_be_named(called, name):
        return False
    called, name = (text.casefold().replace("-", "_") for text in (_endings(called, _AFTER_PREFIX)[-1], name))
    endings = _endings(called, _AFTER_WORD)[1:]
    return any(_fits(ending, name) and not _NO_PREFIX.search(called.removesuffix(ending)) for ending in endings)


def _is_path_of(called: str, name: str) -> bool:
    """Tells whether `name` is the import path of the called function, which stands for its name as in a mock."""
    return called == tool_name(name)


def _endings(called: str, separator: re.Pattern[str]) -> list[str]:
    """Lists the whole name, and what follows each of its first few separators."""
    return [called, *(called[found.end() :] for found in separator.finditer(called, 0, 200))]


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]")) if "*" in pattern or "?" in pattern else text == pattern
