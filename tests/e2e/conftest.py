from tests.action.conftest import change, github, hub, shop  # noqa: F401
