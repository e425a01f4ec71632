import pytest

from tests.action.runner import Hub
from tests.action.shop import Shop
from tests.helpers.fake_github import FakeGitHub


@pytest.fixture
def github(tmp_path):
    with FakeGitHub(tmp_path / "github") as fake:
        yield fake


@pytest.fixture
def hub(tmp_path, github):
    return Hub(tmp_path, github)


@pytest.fixture
def shop(hub):
    return Shop(hub.dev)


@pytest.fixture
def change(hub, shop):
    """The shop on a new branch, off a default branch that has no baseline."""
    hub.land()
    hub.branch()
    return shop
