import pytest

from tests.acceptance.pulls import Pulls
from tests.action.conftest import github, hub, shop
from tests.app.conftest import shared_stack, stack
from tests.e2e.verdict.desk import Desk

__all__ = ["github", "hub", "shared_stack", "shop", "stack"]


@pytest.fixture
def pulls(hub, shop, tmp_path):
    return Pulls(hub, tmp_path / "calls")


@pytest.fixture
def desk(project, fake_model):
    return Desk(project, fake_model)
