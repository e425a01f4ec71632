"""The project's own files, as git sees them."""

import os
import re
import tempfile
from pathlib import Path

from agentci_core.support.git import Repo

_LARGEST_FILE = 300_000
_FOREIGN = re.compile(r"(^|/)(node_modules|site-packages|dist-packages|__pycache__|vendor|third_party|\.[^/]+)/")
_TESTS = re.compile(r"(^|/)(tests?|__tests__)/|(^|/)(test_[^/]*|conftest\.py)$|_test\.py$|\.(test|spec)\.\w+$")
_ASIDE = re.compile(r"(^|/)(examples?|samples?|demos?|docs?|scripts?|notebooks?|benchmarks?|evals?|dist|build)/")
_LIKELY = re.compile(r"agent|graph|bot|assistant|chat|chain|rag|pipeline|main|app|index", re.IGNORECASE)


class Sources:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.names = {name for name in _list(root) if not _FOREIGN.search(name)}
        """Relative to `root`."""
        self._read: dict[str, bytes] = {}

    def ending_in(self, *suffixes: str) -> list[str]:
        """Without tests, and the likeliest to hold an agent first."""
        found = (name for name in self.names if name.endswith(suffixes) and not _TESTS.search(name))
        return sorted(found, key=lambda name: (-path_score(name), name))

    def read(self, name: str) -> bytes:
        """Empty if it is gone, unreadable, or so large that a program must have written it."""
        if name not in self._read:
            path = f"{self.root}/{name}"
            try:  # without pathlib, which would double the time that a large repository takes
                with open(path, "rb", opener=lambda file, flags: os.open(file, flags | os.O_NONBLOCK)) as file:
                    is_small = os.fstat(file.fileno()).st_size <= _LARGEST_FILE
                    self._read[name] = (is_small and file.read(_LARGEST_FILE)) or b""
            except OSError:
                self._read[name] = b""
        return self._read[name]

    def text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", errors="replace")


def path_score(name: str) -> float:
    """What a file's path alone says for its holding the agent."""
    folder, _, file = name.rpartition("/")
    named = 2 * bool(_LIKELY.search(file)) + ("agent" in file) + 0.5 * ("agent" in folder)
    return named - 6 * bool(_ASIDE.search(name)) - 0.3 * name.count("/")


def _list(root: Path) -> list[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if Repo.find(root) and (names := Repo(root).run(*listing)):
        return names.split("\0")[:-1]
    with tempfile.TemporaryDirectory() as empty:  # lent to a plain folder, so that its ignore rules count too
        Repo(Path(empty)).run("init", "--quiet")
        return Repo(root, {"GIT_DIR": f"{empty}/.git", "GIT_WORK_TREE": str(root)}).run(*listing).split("\0")[:-1]
