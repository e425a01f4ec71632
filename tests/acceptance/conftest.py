import pytest

from tests.acceptance.pulls import Pulls
from tests.action.conftest import change, github, hub, shop
from tests.app.conftest import shared_stack, stack

__all__ = ["change", "github", "hub", "shared_stack", "shop", "stack"]


@pytest.fixture
def pulls(hub, shop, tmp_path):
    return Pulls(hub, tmp_path / "calls")
