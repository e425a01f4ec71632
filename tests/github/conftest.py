from tests.action.conftest import github

__all__ = ["github"]
