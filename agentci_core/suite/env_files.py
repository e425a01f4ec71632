"""Reads the project's `.env` files, for the secrets to mask and the keys that exist, but for no setting."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentci_core.model.config import Config
from agentci_core.redaction.env_search import env_files_below, is_env_file
from agentci_core.redaction.known import declare_variables

_LARGEST = 2**20


def declare_project_secrets(config: Config, root: Path, top: Path) -> None:
    """Registers the values in the `.env` files that the agent may load, and the variants', so that they are masked.

    `root` is the config's folder, and `top` is the repository's.
    """
    for variables in read_env_files(config, root, top):
        declare_variables(variables)
    for variant in config.variants.values():
        declare_variables(variant.env)


def read_env_files(config: Config, root: Path, top: Path) -> Iterator[dict[str, str | None]]:
    """Yields the variables of each `.env` file that the agent may load."""
    starts = {root, *_agent_folders(config, root)}
    files = set(env_files_below(root, top))
    for folder in {each for start in starts for each in (start, *start.parents)}:
        with suppress(OSError):
            # python-dotenv looks for a plain .env all the way up from the agent.
            names = os.listdir(folder) if folder.is_relative_to(top) or folder in starts else [".env"]  # noqa: PTH208
            files.update(folder / name for name in names if is_env_file(name))
    return map(_read_file, files)


def _agent_folders(config: Config, root: Path) -> Iterator[Path]:
    """Yields each folder that the config names for the agent, as in `node --env-file=ops/.env bot/main.js`."""
    words = [*config.agent_program]
    if config.agent_entry:
        words.append(config.agent_entry)
    for word in words:
        name = word.rpartition("=")[2]
        module = name.partition(":")[0].replace(".", "/")
        for each in (name, f"{module}.py", module, f"src/{module}.py", f"src/{module}"):
            if os.path.exists(path := Path(os.path.normpath(root / each))):  # noqa: PTH110 - a word may be too long
                yield path if path.is_dir() else path.parent


def _read_file(path: Path) -> dict[str, str | None]:
    with suppress(OSError):  # the agent cannot read it either
        if path.is_file() and path.stat().st_size <= _LARGEST:
            from dotenv import dotenv_values

            logging.getLogger("dotenv").setLevel(logging.ERROR)  # a line that is no setting is not ours to report
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            return dotenv_values(stream=io.StringIO(text))
    return {}
