"""Attaches a scenario's `files` to the user's last message, as the content blocks of OpenAI's chat format."""

from base64 import b64encode
from pathlib import Path

from pydantic import JsonValue

from agentci_core.agents.templates import names_in
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario
from agentci_core.suite.checks import SuiteFiles
from agentci_core.suite.readers.source import LocatedValue, read_text
from agentci_core.support.errors import InputError, InvalidValueError

MAX_ATTACHMENT_BYTES = 20_000_000
_IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}
_FORMATS = "Attach a PNG, JPEG, GIF or WebP image, a PDF, or UTF-8 text. Give any other file in a `workspace`."


class Attachments:
    """Reads each file once, however many scenarios attach it."""

    def __init__(self, files: SuiteFiles, config: Config) -> None:
        self._files, self._config = files, config
        self._blocks: dict[Path, dict[str, JsonValue]] = {}

    def add_to(self, scenario: Scenario, written: LocatedValue) -> Scenario:
        """Returns the scenario with its files in its last message, and their absolute paths in `files`."""
        if scenario.has_turns or not scenario.conversation or scenario.conversation[-1].role != "user":
            why = "`files` are attached to the user's message, and this scenario has several turns or no such message."
            raise written.error(("files",), why, "Give it `input`, or a `conversation` that the user ends.")
        paths = [self._read(name, written.part("files", at)) for at, name in enumerate(scenario.files)]
        blocks = [self._blocks[path] for path in paths]
        if any(block["type"] != "text" for block in blocks) and not self._reach_the_agent():
            why = "The agent is sent only the user's text, so it would never get these files."
            raise written.error(("files",), why, "Put {{messages}} or {{files}} in its command or its body.")
        *earlier, last = scenario.conversation
        own = last.content if isinstance(last.content, list) else [{"type": "text", "text": last.text}]
        conversation = [*earlier, last.model_copy(update={"content": [*own, *blocks]})]
        return scenario.model_copy(update={"conversation": conversation, "files": list(map(str, paths))})

    def _reach_the_agent(self) -> bool:
        config = self._config
        slots = names_in(config.agent_command or (config.agent_http and config.agent_http.body))
        return "input" not in slots or not slots.isdisjoint(("messages", "ui_messages", "files"))

    def _read(self, name: str, written: LocatedValue) -> Path:
        try:
            path = self._files.find(name)
        except InvalidValueError as error:
            raise written.error((), f"`files` {error.why}", error.fix) from None
        if path.stat().st_size > MAX_ATTACHMENT_BYTES:
            why = f"{path.name} is over {MAX_ATTACHMENT_BYTES // 10**6} MB."
            raise written.error((), why, "Attach a smaller file, or give it in a `workspace`.")
        if path not in self._blocks:
            self._blocks[path] = _block(path, written)
        return path


def _block(path: Path, written: LocatedValue) -> dict[str, JsonValue]:
    suffix = path.suffix.lower()
    if suffix in _IMAGES:
        return {"type": "image_url", "image_url": {"url": _data_url(path, _IMAGES[suffix], written)}}
    if suffix == ".pdf":
        data = _data_url(path, "application/pdf", written)
        return {"type": "file", "file": {"filename": path.name, "file_data": data}}
    try:
        return {"type": "text", "text": f"{path.name}:\n{read_text(path)}"}
    except InputError as error:
        raise written.error((), f"{path.name} cannot be attached. {error.why}", _FORMATS) from None


def _data_url(path: Path, media_type: str, written: LocatedValue) -> str:
    data = path.read_bytes()
    if not data or data.startswith(b"version https://git-lfs"):
        fix = "Put the file itself there. For Git LFS, run `git lfs pull`, and check out with `lfs: true` in CI."
        raise written.error((), f"{path.name} is empty, or only a Git LFS pointer.", fix)
    return f"data:{media_type};base64,{b64encode(data).decode()}"
