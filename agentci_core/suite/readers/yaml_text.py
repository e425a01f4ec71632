"""Reads YAML from the parser's events, so that lines are kept and limits apply before memory is spent.

Bare words follow YAML 1.2 rather than PyYAML's 1.1: `no`, `007`, `12:30` and dates stay text.
"""

import math
import re
from typing import Any, NamedTuple

import yaml

from agentci_core.redaction import excerpt
from agentci_core.suite.readers.source import MAX_DEPTH, Keys, LocatedValue, SourceLocation, duplicate_key, too_deep

MAX_ALIAS_GROWTH = 100
MAX_ALIASED_VALUES = 20_000_000
_SMALL_FILE = 10_000
_LONGEST_FREE_KEY = 64
"""Ordinary keys add nothing to an alias's size: a schema that many scenarios share is mostly keys."""
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"-?((0|[1-9][0-9]{0,99})(\.[0-9]+)?|\.[0-9]+)([eE][-+][0-9]{1,2})?")
_EXTREME = re.compile(r"-?[1-9]\.[0-9]+e[-+][0-9]{3}")
_NUMBER_SIGN = re.compile(r" #[0-9]")
_PLAIN_TAGS = {None, "tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map"}


class _Node(NamedTuple):
    """A parsed value with its line, and the measures that the limits on aliases and depth need."""

    value: Any
    line: int
    spelling: str | None = None
    children: dict[Any, "_Node"] | None = None
    size: int = 1
    """In characters, with aliases expanded."""
    height: int = 0
    values: int = 1


def read_yaml(text: str, file: str) -> list[LocatedValue]:
    """Reads each document that is not empty."""
    return [_written(node, file) for node in _documents(text, file)]


def read_yaml_items(text: str, file: str) -> list[LocatedValue]:
    """Reads each document like `read_yaml`, but returns the items of one that is a list."""
    return [
        _written(item, file)
        for node in _documents(text, file)
        for item in ((node.children or {}).values() if isinstance(node.value, list) else [node])
    ]


def _written(root: _Node, file: str) -> LocatedValue:
    def locate(keys: Keys) -> SourceLocation:
        node = root
        for key in keys:
            node = (node.children or {}).get(key, node)
        return SourceLocation(file, node.line, node.spelling)

    return LocatedValue(root.value, root.line, locate)


def _documents(text: str, file: str) -> list[_Node]:
    try:
        builder = _Builder(text, file)
        nodes = [builder.build(event, 0) for event in builder.events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        # libyaml looks ahead, and may reach its own limit on nesting before the builder sees any of it.
        if error.problem_mark and _open_brackets(text[: error.problem_mark.index]) > MAX_DEPTH:
            raise too_deep(SourceLocation(file, line)) from None
        start = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        fix = (
            "Use plain spaces, not tabs or non-breaking ones, and quote text that holds `: `, `#`, brackets or quotes."
        )
        raise SourceLocation(file, line).error(f"This is not valid YAML: {error.problem}{start}.", fix) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        why = f"YAML does not allow the control character U+{error.character:04X}."
        raise SourceLocation(file, line).error(why, "Remove it.") from None
    except UnicodeEncodeError:  # from the command line
        raise SourceLocation(file).error("This is not UTF-8 text.", "Set the terminal's encoding to UTF-8.") from None
    return [node for node in nodes if node.value is not None]


def _open_brackets(text: str) -> int:
    """Counts the brackets that the last line of `text` leaves open, which is as far as libyaml looks ahead."""
    line = text.rpartition("\n")[2]
    return sum(map(line.count, "[{")) - sum(map(line.count, "]}"))


def _scalar(text: str) -> Any:
    """Reads an unquoted scalar as a boolean, null, a number or text."""
    if text in _WORDS:
        return _WORDS[text]
    if _FLOAT.fullmatch(text):
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    return float(text) if _EXTREME.fullmatch(text) and math.isfinite(float(text)) else text


def _collection(children: dict[Any, _Node], line: int, *, is_list: bool) -> _Node:
    size, height, values = 1, 0, 1
    for child in children.values():
        size += child.size
        height = max(height, child.height)
        values += child.values
    if is_list:
        return _Node([child.value for child in children.values()], line, None, children, size, height + 1, values)
    size += sum(len(key) for key in children if len(key) > _LONGEST_FREE_KEY)
    return _Node({key: child.value for key, child in children.items()}, line, None, children, size, height + 1, values)


class _Builder:
    """Builds nodes from the parser's events."""

    def __init__(self, text: str, file: str) -> None:
        self.events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.file = file
        self.lines = text.split("\n") if _NUMBER_SIGN.search(text) else []
        self.anchors: dict[str, _Node] = {}
        self.alias_room = MAX_ALIAS_GROWTH * max(len(text), _SMALL_FILE)
        self.aliased_values = 0

    def build(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), SourceLocation(self.file, line), depth)
        if event.tag not in _PLAIN_TAGS:
            why = f"The YAML tag `{excerpt(event.tag, 60)}` is not supported."
            raise SourceLocation(self.file, line).error(why, "Remove it, or quote the text if it starts with `!`.")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _scalar(event.value)
            if self.lines and not event.style:
                self._refuse_cut_text(event.end_mark)
            node = _Node(value, line, event.value, None, len(event.value) + 1)
        elif depth >= MAX_DEPTH:
            raise too_deep(SourceLocation(self.file, line))
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = _collection(self._items(depth + 1) if is_list else self._members(depth + 1), line, is_list=is_list)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _refuse_cut_text(self, end: Any) -> None:
        """Refuses text such as `input: Where is order #42?`, whose end YAML would drop as a comment."""
        if end.line < len(self.lines) and _NUMBER_SIGN.match(self.lines[end.line], end.column):
            fix = "Put the text in quotes. If a comment is meant, put a space after the `#`."
            raise SourceLocation(self.file, end.line + 1).error("YAML cuts this text off at the `#`.", fix)

    def _alias(self, anchor: str, place: SourceLocation, depth: int) -> _Node:
        if (node := self.anchors.get(anchor)) is None:
            why = f"The alias `*{anchor}` has no finished anchor above it."
            raise place.error(why, f"Define `&{anchor}` first, or quote the text if it starts with `*`.")
        self.alias_room -= node.size
        self.aliased_values += node.values
        if self.alias_room < 0 or self.aliased_values > MAX_ALIASED_VALUES:
            limit = f"{MAX_ALIAS_GROWTH} times its size" if self.alias_room < 0 else f"{MAX_ALIASED_VALUES:,} values"
            raise place.error(f"Aliases expand this file past the limit of {limit}.", "Use fewer aliases in aliases.")
        if depth + node.height > MAX_DEPTH:
            raise too_deep(place)
        return node._replace(line=place.line or node.line)

    def _items(self, depth: int) -> dict[Any, _Node]:
        items: dict[Any, _Node] = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items[len(items)] = self.build(event, depth)
        return items

    def _members(self, depth: int) -> dict[Any, _Node]:
        members: dict[Any, _Node] = {}
        merged: dict[Any, _Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.build(event, depth)
            if key.spelling is None:
                raise SourceLocation(self.file, key.line).error(
                    "A key must be text.", "Quote text that starts with `{` or `[`."
                )
            if key.spelling in members:
                raise duplicate_key(key.spelling, SourceLocation(self.file, key.line), members[key.spelling].line)
            node = self.build(next(self.events), depth)
            if key.spelling == "<<" and not getattr(event, "style", None):
                merged = self._merge(node) | merged
            else:
                members[key.spelling] = node if node.line == key.line else node._replace(line=key.line)
        return merged | members

    def _merge(self, node: _Node) -> dict[Any, _Node]:
        merged: dict[Any, _Node] = {}
        for source in (node.children or {}).values() if isinstance(node.value, list) else [node]:
            if not isinstance(source.value, dict):
                raise SourceLocation(self.file, source.line).error(
                    "`<<` can merge only mappings.", "Give it a mapping's alias."
                )
            merged = (source.children or {}) | merged
        return merged
