import sys

import pytest

from agentci_core.agents import provider_errors
from tests.agents.packages import wheel


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(provider_errors, "_FIRST_DELAY_S", 0.002)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """uv sees greeting 1 and 2, and no registry."""
    for version in (1, 2):
        wheel(tmp_path / "wheels", version)
    (tmp_path / "offline.toml").write_text(f"no-index = true\noffline = true\nfind-links = ['{tmp_path / 'wheels'}']\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "offline.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_PYTHON", sys.base_prefix + "/bin/python3")
