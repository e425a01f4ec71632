"""Keeps a variant's variables from being replaced by those of a `.env` file, as `load_dotenv(override=True)` would."""

from __future__ import annotations

import functools
import os

from . import PINNED_VARIABLE
from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def pin_variables() -> None:
    pinned = {name: os.environ[name] for name in os.environ[PINNED_VARIABLE].split() if name in os.environ}

    def patch(dotenv: Any) -> None:
        load, read = getattr(dotenv, "load_dotenv", None), getattr(dotenv, "dotenv_values", None)
        if not (load and read):  # another package of that name
            return

        @functools.wraps(load)
        def load_dotenv(*arguments: Any, **options: Any) -> Any:
            try:
                return load(*arguments, **options)
            finally:
                os.environ.update(pinned)

        @functools.wraps(read)
        def dotenv_values(*arguments: Any, **options: Any) -> Any:
            values = read(*arguments, **options)
            values.update({name: value for name, value in pinned.items() if name in values})
            return values

        dotenv.load_dotenv, dotenv.dotenv_values = load_dotenv, dotenv_values

    when_imported("dotenv", patch)
