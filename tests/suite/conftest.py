from tests.helpers.loading import loader  # noqa: F401
