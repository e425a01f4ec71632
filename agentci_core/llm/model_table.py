"""Looks up a model in the table that LiteLLM ships: its prices, limits and retirement date.

The file is read directly. LiteLLM's public `model_cost` needs its import, which takes seconds, and a CI runner would
start without any cache of it. A test checks that both give the same entries.
"""

import json
import mmap
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_TABLE = "model_prices_and_context_window_backup.json"
_LONGEST_ENTRY = 32_768


@cache
def listing(name: str) -> dict[str, Any]:
    """Returns the table's entry for exactly this name, or an empty one."""
    package = find_spec("litellm")
    assert package and package.origin
    # Finding one entry takes a tenth of the time of parsing all of them.
    with (
        Path(package.origin).with_name(_TABLE).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as table,
    ):
        heading = f"{json.dumps(name)}: ".encode()
        if (start := table.find(heading + b"{")) < 0:
            return {}
        start += len(heading)
        text = table[start : start + _LONGEST_ENTRY].decode(errors="replace")
    entry: dict[str, Any] = json.JSONDecoder().raw_decode(text)[0]
    return listing(entry["alias_of"]) if "alias_of" in entry else entry
