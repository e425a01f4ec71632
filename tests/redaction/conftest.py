from tests.action.conftest import github, hub, shop

__all__ = ["github", "hub", "shop"]
