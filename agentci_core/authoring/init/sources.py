"""Lists and reads the project's own files, leaving out those that git ignores."""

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


class ProjectFiles:
    """The project's files, without dependencies and hidden folders. Each is read at most once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.names = {name for name in _list(root) if not _FOREIGN.search(name)}
        """The files' paths, relative to `root`."""
        self._read: dict[str, bytes] = {}

    def ending_in(self, *suffixes: str) -> list[str]:
        """Lists the files with these suffixes, except tests. Those likeliest to hold an agent come first."""
        found = (name for name in self.names if name.endswith(suffixes) and not _TESTS.search(name))
        return sorted(found, key=lambda name: (-path_score(name), name))

    def read(self, name: str) -> bytes:
        """Returns a file's bytes, or none if it is missing, unreadable, or so large that it must be generated."""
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
    """Scores how likely a file is to hold the agent, from its path alone."""
    folder, _, file = name.rpartition("/")
    named = 2 * bool(_LIKELY.search(file)) + ("agent" in file) + 0.5 * ("agent" in folder)
    return named - 6 * bool(_ASIDE.search(name)) - 0.3 * name.count("/")


def _list(root: Path) -> list[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if Repo.find(root) and (names := Repo(root).run(*listing)):
        return names.split("\0")[:-1]
    with tempfile.TemporaryDirectory() as empty:  # an empty repository lets git apply a plain folder's ignore rules
        Repo(Path(empty)).run("init", "--quiet")
        return Repo(root, {"GIT_DIR": f"{empty}/.git", "GIT_WORK_TREE": str(root)}).run(*listing).split("\0")[:-1]
