"""The files that checks refer to, such as schemas and Python code."""

import os
from pathlib import Path
from typing import Any

from agentci_core.errors import InvalidValueError
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import read_text, require_readable, shown
from agentci_core.suite.readers.yaml_text import read_yaml


class SuiteFiles:
    """Implements `scoring.checks.base.Files`."""

    def __init__(self, suite: Suite) -> None:
        self.root = suite.root
        self.used: dict[Path, None] = {}
        config = suite.config
        self._agent_words = [config.agent_entry or "", *(config.agent_command or ())]
        self._agent_words += (config.agent_http and config.agent_http.start) or ()

    def find(self, name: str) -> Path:
        path = Path(os.path.normpath(self.root / name))
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            fix = "Check the path. It is relative to the config's folder."
            raise InvalidValueError(f"names {excerpt(shown(path))}, which is not a file.", fix=fix)
        require_readable(path)
        self.used[path] = None
        return path

    def read_data(self, path: Path) -> Any:
        if path.suffix.lower() == ".json":
            return read_json(read_text(path), shown(path)).value
        return next((document.value for document in read_yaml(read_text(path), shown(path))), None)

    def is_agent(self, path: Path) -> bool:
        module = f".{'.'.join(path.with_suffix('').parts)}".removesuffix(".__init__")
        return any(
            os.path.realpath(self.root / word) == str(path.resolve()) or module.endswith(f".{word.partition(':')[0]}")
            for word in self._agent_words
        )
