"""Reads the keys and values of a record that was written as text, so that its keys can say what is sensitive.

A tool's result often reaches a trace as `str(result)`: the repr of a dict or a dataclass, or lines of `Label: value`.
"""

import re
from collections.abc import Iterator
from typing import Any

_STRING = r"""'(?:[^'\\\n]|\\.){0,1000}+'|"(?:[^"\\\n]|\\.){0,1000}+\""""
_KEY = r"""(?<![\w-])(?P<key>[A-Za-z_][\w-]{0,40}+)(?:['"] ?: ?| ?= ?|: )"""
_VALUE = (
    rf"(?P<string>{_STRING})(?!:)|(?P<date>(?:datetime\.)?date(?:time)?\([0-9, ]{{8,40}}\))"
    r"|(?P<number>[0-9]{1,40}+)(?![\w.-]\w|\w| [0-9])|(?P<opening>[\w.]{0,60}+[(\[{])"
)
_TOKEN = rf"(?:{_KEY}|(?<=[(\[])|(?<=, ))(?:{_VALUE})|(?P<bracket>[(\[{{])|[)\]}}]"
_LABELLED_LINE = r"(?m)^[ \t*-]{0,8}([A-Za-z][A-Za-z _]{1,30})\**: \**(\S.{0,200})$"
_DEEPEST = 20


def read_repr(text: str) -> list[Any]:
    """Returns the keyed values in `text` as nested data, each spelt as it is there.

    A pair of brackets becomes a list: first a mapping from each key to its values, then the items that have no key.
    It takes any text, since a repr may be cut off, stand in a sentence, or hold objects that Python cannot parse.
    """
    containers: list[list[Any]] = [[{}]]
    too_deep = 0
    for token in re.finditer(_TOKEN, text):
        opens = token["opening"] or token["bracket"]
        if opens and len(containers) > _DEEPEST:
            too_deep += 1
        elif token.lastgroup:
            value = [{}] if opens else token["date"] or token["number"] or token["string"][1:-1]
            siblings = containers[-1][0].setdefault(token["key"], []) if token["key"] else containers[-1]
            siblings.append(value)
            if isinstance(value, list):
                containers.append(value)
        elif too_deep:
            too_deep -= 1
        elif containers[1:]:
            containers.pop()
    return containers[0]


def keys_in(text: str) -> list[str]:
    """Lists the words of `text` that stand where a key would. It is much quicker than `read_repr`."""
    return re.findall(_KEY, text) if ":" in text or "=" in text else []


def labelled_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yields the label and the value of each line of the form `Label: value`."""
    for label, value in re.findall(_LABELLED_LINE, text) if ": " in text else ():
        yield label.strip(), value.strip()
