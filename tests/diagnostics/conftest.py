from tests.authoring.init.conftest import here

__all__ = ["here"]
