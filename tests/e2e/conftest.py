from tests.action.conftest import change, github, hub, shop  # noqa: F401
from tests.authoring.init.conftest import here  # noqa: F401
