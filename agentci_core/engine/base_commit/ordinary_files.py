"""Recognises the files that any agent may read, however new, since no change of the project's code makes them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_PACKAGE_FOLDERS = {"site-packages", "dist-packages", "node_modules"}
_INTERPRETER_FOLDERS = ("bin", "etc", "lib", "lib64", "pyvenv.cfg", "share", "ssl")
_SYSTEM = re.compile(
    r"(/private)?/(bin|dev(?!/shm)|etc|lib|lib64|nix|proc|sbin|snap|sys|usr(?!/src)|var/db|opt/homebrew|Library|System)/"
)
_DOWNLOADED = re.compile(  # models, tokenizers and fonts that libraries fetch on first use
    r"/(data-gym-cache|tiktoken[^/]*|nltk_data|fastembed_cache|models--[^/]+|\.npm"
    r"|(\.cache|Caches)/(chroma|fontconfig|matplotlib|ms-playwright|node|pip|torch|uv)|tsx-\w+|node-compile-cache)/"
)
_HOLDS_NO_DATA = re.compile(r"\.(log|lock|pid|pyc)$")
_CREDENTIALS = re.compile(
    r"/(\.aws|\.azure|\.config/gcloud|\.kube|\.ssh|run/secrets)/"
    r"|/(\.env(\.[^/]*)?|\.netrc|\.npmrc|\.pgpass|[^/]*\.(crt|key|pem)|([^/]*[._-])?(credentials?|secrets?|token|api[_-]?key)"
    r"(\.(json|toml|txt|ya?ml))?)$"
)
_NAMES_CREDENTIALS = re.compile(r"CREDENTIAL|SECRET|PASSWORD|_CERT|CA_BUNDLE|(TOKEN|KEY)_(FILE|PATH)|^AWS_CONFIG_FILE")


def is_in_package(path: Path) -> bool:
    return not _PACKAGE_FOLDERS.isdisjoint(path.parts)


def is_part_of(path: Path, interpreters: Iterable[Path]) -> bool:
    """Whether the file came with one of these installations or environments of Python or Node.js."""
    return any(path.is_relative_to(home / folder) for home in interpreters for folder in _INTERPRETER_FOLDERS)


def credential_files() -> set[Path]:
    """Lists the files that variables such as GOOGLE_APPLICATION_CREDENTIALS name."""
    named = (value for name, value in os.environ.items() if _NAMES_CREDENTIALS.search(name))
    return {Path(value).resolve() for value in named if os.path.isfile(value)}  # noqa: PTH113 - never raises


def looks_like_credentials(path: str) -> bool:
    return bool(_CREDENTIALS.search(path))


def is_ordinary(path: Path) -> bool:
    """Says whether a file outside the repository is installed, downloaded, the system's, a log or a credential."""
    text = str(path)
    is_provided = is_in_package(path) or _SYSTEM.match(text) or _DOWNLOADED.search(text)
    return bool(is_provided or _HOLDS_NO_DATA.search(text) or looks_like_credentials(text))
