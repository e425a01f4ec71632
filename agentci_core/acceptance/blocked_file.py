"""Stores what blocked a local branch, under `.agentci/blocked`. A pull request has the same record in its comment."""

from contextlib import suppress
from pathlib import Path

from agentci_core.model.acceptance import Blocked
from agentci_core.storage.documents import suite_key
from agentci_core.support.files import state_folder, write_atomically


class BlockedFile:
    """The record of one suite, branch and baseline. A new baseline starts with no record."""

    def __init__(self, root: Path, suite: str, branch: str, baseline_id: str) -> None:
        self._root = root
        self._path = root / ".agentci" / "blocked" / f"{suite_key(f'{suite} {branch} {baseline_id}')}.json"

    def read(self) -> Blocked | None:
        """Returns the record, or None if it is missing or damaged."""
        with suppress(OSError, ValueError):
            return Blocked.model_validate_json(self._path.read_bytes())
        return None

    def write(self, blocked: Blocked) -> None:
        with suppress(OSError):  # the run is red, and a full disk must not turn that into another error
            state_folder(self._root)
            write_atomically(self._path, blocked.to_json())
