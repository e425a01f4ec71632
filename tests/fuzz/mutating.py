"""Changes a document's structure and keeps its syntax, so that an input gets past the parser to what reads it."""

import json
from contextlib import suppress

from agentci_core.suite.readers.yaml_text import read_yaml

ODD = [
    *(None, True, False, 0, -1, 1.5, 1e308, 10**30, 10**400, [], {}, [None], [[]], [{}], {"": None}, [1, "a"]),
    *("", " ", "\n", "\0", "\ud83d", "日本", "²", "٣", "1e999", "NaN", "2024-13-45", "a" * 300, "*", "!", "=", "~"),
    *("{", "[", "{}", "[]", "null", '"', "\\", "(", "{{", "{{ a }}", "{% if %}", "#", "#/", "$", "http://[", "file://"),
    *(json.loads("[" * depth + "]" * depth) for depth in (58, 70, 400)),
]


def mutated(data, dice):
    """None if `data` is no document."""
    with suppress(Exception):
        is_json = data.lstrip()[:1] in b"[{"
        holder = [json.loads(data) if is_json else read_yaml(data.decode(), "")[0].value]
        if isinstance(holder[0], dict | list):
            for _ in range(dice.choice((1, 1, 2, 3))):
                _change(holder, dice)
            return json.dumps(holder[0]).encode()
    return None


def _places(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _places(part)


def _change(holder, dice):
    places = list(_places(holder))
    (parent, key), (source, name) = dice.choices(places, k=2)
    value, other = parent[key], json.loads(json.dumps(source[name]))
    match dice.randrange(8):
        case 0 if parent is not holder:
            del parent[key]
        case 1:
            parent[key] = other
        case 2 if isinstance(value, dict):
            value[str(name)] = other
        case 3:
            parent[key] = dice.choice(([value], json.dumps(value), {str(name): value}))
        case 4 | 5 if isinstance(value, str) and value.startswith(("[", "{")):  # exports hold JSON inside JSON
            parent[key] = (mutated(value.encode(), dice) or b"").decode()
        case 4 if isinstance(value, str):
            at = dice.randint(0, len(value))
            parent[key] = f"{value[:at]}{dice.choice(ODD)}{value[at:]}"
        case _:
            parent[key] = json.loads(json.dumps(dice.choice(ODD)))
