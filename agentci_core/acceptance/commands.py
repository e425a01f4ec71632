"""Parses `/agentci` commands. A line counts only as the author's own visible words, not as a quotation or code."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

PREFIX = "/agentci"
SUITE = "suite"
IN_SUITE = re.compile(r"--in(?:[=\s]\s*|$)")
_COMMAND = re.compile(rf"(?i){PREFIX}(?:\s+(\S+)\s*(.*))?")
_HIDING_HTML = re.compile(r"(?i)<(?:!--|(?:pre|code|details|blockquote|del|s)\b)")
_QUOTED_NAME = re.compile(r"""([`"'])(.+?)\1(?:[:,]?\s+(.*))?""")


class Command(NamedTuple):
    verb: str
    rest: str


class AcceptArguments(NamedTuple):
    """The arguments of `/agentci accept`."""

    target: str | None
    """A scenario's id, or None for the suite."""
    reason: str


def commands_in(body: str) -> list[Command]:
    """Returns the commands in a comment's Markdown, in order."""
    if PREFIX not in body.lower():
        return []
    matches = (_COMMAND.fullmatch(line.rstrip()) for line in _own_lines(body))
    return [Command((match[1] or "").lower(), match[2] or "") for match in matches if match]


def _own_lines(body: str) -> Iterator[str]:
    """Yields the lines of prose, but none in a quotation or in code, and none after HTML that could hide them."""
    from markdown_it import MarkdownIt  # few jobs read a command

    lines, quoted = re.split(r"\r\n?|\n", body), 0
    for block in MarkdownIt("commonmark").parse(body):
        quoted += block.nesting if block.tag == "blockquote" else 0
        if block.type == "html_block" and _HIDING_HTML.search(block.content):
            return
        if block.type != "inline" or block.map is None:
            continue
        parts, (first, end) = block.children or [], block.map
        breaks = [part.type in ("softbreak", "hardbreak") for part in parts]
        hiding = [
            at for at, part in enumerate(parts) if part.type == "html_inline" and _HIDING_HTML.match(part.content)
        ]
        # A line break is missing if a code span or a tag runs over the end of a line, perhaps around a command.
        if not quoted and sum(breaks) == end - first - 1:
            yield from lines[first : first + sum(breaks[: hiding[0]]) + 1 if hiding else end]
        if hiding:
            return


def read_suite(rest: str, suites: Collection[str]) -> tuple[str | None, str]:
    """Takes a leading `--in NAME` off what follows `accept`. The name is None if the command is for every suite."""
    option = IN_SUITE.match(rest)
    return _split_name(rest[option.end() :], suites) if option else (None, rest)


def read_request(rest: str, names: Collection[str]) -> AcceptArguments:
    """Splits what follows `accept`, and any suite's name, into a target and a reason.

    In quotes, even `suite` can name a scenario.
    """
    name, reason = _split_name(rest, [name for name in names if name != SUITE])
    is_scenario = name != SUITE or (name in names and not rest.startswith(SUITE))
    return AcceptArguments(name if is_scenario else None, reason)


def _split_name(text: str, names: Collection[str]) -> tuple[str, str]:
    """Splits text into a name and the rest. A name may hold spaces, so the longest of `names` that fits is taken."""
    if fitting := [name for name in names if re.match(rf"{re.escape(name)}[:,]?(\s|$)", text)]:
        name = max(fitting, key=len)
        return name, text[len(name) :].lstrip(":,").strip()
    if quoted := _QUOTED_NAME.fullmatch(text):
        return quoted[2], quoted[3] or ""
    word, rest = (*text.split(maxsplit=1), "", "")[:2]
    return word.rstrip(":,"), rest
