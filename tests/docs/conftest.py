from tests.support.loading import loader  # noqa: F401
