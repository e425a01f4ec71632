"""Holds what all trials of a run share: which hosts may be replayed, the keys' names, and the project's files."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import urlsplit

from agentci_core.redaction.variables import secrecy_of
from agentci_core.replay.masks import UUID, Masks
from agentci_core.replay.recordings import RecordedCall, TrialRecording
from agentci_core.runtime import PLACEHOLDER
from agentci_core.support.git import Repo

OWN_CALL, USER_CALL = "agentci:", "agentci:user/"
"""How the address of a call begins if AgentCI makes it for a trial, and if it is a simulated user's."""
_PUBLIC_PROVIDERS = re.compile(
    r"(?:(?:us|eu)\.)?api\.openai\.com|api\.anthropic\.com|generativelanguage\.googleapis\.com"
    r"|(?:[a-z0-9-]+-)?aiplatform\.googleapis\.com|bedrock-runtime(?:-fips)?\.[a-z0-9-]+\.amazonaws\.com"
    r"|api\.(?:mistral\.ai|groq\.com|deepseek\.com|x\.ai|cohere\.(?:com|ai)|cerebras\.ai|perplexity\.ai|voyageai\.com)"
    r"|api\.together\.(?:xyz|ai)|openrouter\.ai|ai-gateway\.vercel\.sh"
)
_PUBLIC_IN_LITELLM = re.compile(r"litellm:(?:anthropic|gemini|mistral|groq|deepseek|xai|cohere|together_ai|openrouter)")
"""Providers whose address only their base-URL variable changes. With that set, the call names the URL."""
_SEARCH_TIMEOUT_S = 60


class ReplayContext:
    """One run's surroundings. `hosts` is the config's `replay_hosts`, and `environ` is the agent's environment."""

    def __init__(
        self,
        root: Path,
        hosts: Sequence[str],
        environ: Mapping[str, str],
        env_files: Sequence[Mapping[str, str | None]] = (),
    ) -> None:
        # CI sets a secret that it withholds to the empty string.
        self.variables = [
            (name, text.strip())
            for each in (environ, *env_files)
            for name, text in each.items()
            if text and text.strip()
        ]
        """The names and values that the agent may read, from its environment or its `.env` files."""
        self._root, self._repo = root, Repo.find(root)
        self._hosts = {(each.hostname, each.port) for each in (urlsplit(f"//{host}") for host in hosts)}
        self._search = cache(self._search_files)
        folders = {"home": environ.get("HOME"), "repo": self._repo and self._repo.root, "root": root}
        self.masks = Masks({name: Path(folder) for name, folder in folders.items() if folder})
        self.embeddings: dict[str, list[RecordedCall]] = defaultdict(list)
        """The embedding calls of all recordings, by their `shape`."""
        self.embedded: set[tuple[str, str]] = set()
        """Which process has been given which of them, as the process and the call's `identity`."""

    def may_replay(self, url: str) -> bool:
        """Tells whether an equal request to this address means the same model."""
        if url.startswith(OWN_CALL):
            url = url.partition("/")[2]
        if _PUBLIC_IN_LITELLM.fullmatch(url):
            return True
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            return False
        is_public = (parts.scheme, port) == ("https", 443) and _PUBLIC_PROVIDERS.fullmatch(host)
        return bool(is_public or self._hosts & {(host, None), (host, port)})

    def share(self, recordings: Iterable[TrialRecording]) -> None:
        """Lets any trial use these recordings' embedding calls, since whichever runs first builds a lazy index."""
        for recording in recordings:
            for call in recording.calls:
                if call.is_embedding:
                    self.embeddings[call.shape].append(call)

    def has(self, variable: str) -> bool:
        return any(name == variable for name, _ in self.variables)

    def variables_holding(self, credential: str) -> list[str]:
        """Names the environment variables that a credential may have come from."""
        if credential.startswith(PLACEHOLDER):
            return [credential.removeprefix(PLACEHOLDER)]
        names = sorted({name for name, value in self.variables if value == credential})
        return [name for name in names if secrecy_of(name) != "no"] or names

    def is_in_files(self, text: str) -> bool:
        """Tells whether a file of the project holds these words. It says yes if the files cannot be searched."""
        return self._search("--files-with-matches", "--word-regexp", "--fixed-strings", "-e", text) != ""

    def is_id_in_files(self, uuid: str) -> bool:
        """Does the same for a UUID in any spelling. One search serves all, since each trial has new ones."""
        return self._ids_in_files is None or _plain(uuid) in self._ids_in_files

    @cached_property
    def _ids_in_files(self) -> set[str] | None:
        found = self._search_files("--only-matching", "-h", "--extended-regexp", "-e", UUID)
        return None if found is None else set(_plain(found).split())

    def _search_files(self, *options: str) -> str | None:
        """Runs `git grep` on all files that git does not ignore. Gives None if that fails."""
        scope = ["--untracked"] if self._repo else ["--no-index", "--exclude-standard"]
        plain = ["--no-color", "--no-line-number", "--no-column"]
        try:
            done = subprocess.run(
                ["git", "grep", "--text", *scope, *plain, *options],
                cwd=self._repo.root if self._repo else self._root,
                capture_output=True,
                env={**os.environ, "LC_ALL": "C"},
                timeout=_SEARCH_TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return done.stdout.decode(errors="replace") if done.returncode in (0, 1) else None


def _plain(uuids: str) -> str:
    return uuids.replace("-", "").lower()
