from tests.agents.conftest import index, short_back_off  # noqa: F401
