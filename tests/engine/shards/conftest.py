import pytest

from tests.action.conftest import github, hub, shop
from tests.engine.shards.machines import InProcess, Machines

__all__ = ["github", "hub", "shop"]


@pytest.fixture
def project(request, tmp_path):
    return getattr(request, "param", InProcess)(tmp_path / "project")


@pytest.fixture
def machines(project, monkeypatch):
    return Machines(project, monkeypatch)
