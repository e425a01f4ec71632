from tests.app.conftest import shared_stack, stack

__all__ = ["shared_stack", "stack"]
