"""Keeps a variant's variables from being replaced by those of a `.env` file, as `load_dotenv(override=True)` would."""

from __future__ import annotations

import os

from . import PINNED_VARIABLE
from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def pin_variables() -> None:
    pinned = {name: os.environ[name] for name in os.environ[PINNED_VARIABLE].split() if name in os.environ}

    def patch(module: Any) -> None:
        # A wrapper around `load_dotenv` itself would break it: it looks for the file beside its caller.
        kind: Any = getattr(module, "DotEnv", None)
        if not (read := getattr(kind, "dict", None)):
            return

        def with_pinned(self: Any) -> Any:
            values = read(self)
            values.update({name: value for name, value in pinned.items() if name in values})
            return values

        kind.dict = with_pinned

    when_imported("dotenv.main", patch)
