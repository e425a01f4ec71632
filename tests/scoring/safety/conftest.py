from tests.helpers.loading import loader  # noqa: F401
from tests.scoring.checks.conftest import score  # noqa: F401
