import pytest

from tests.action.conftest import github, hub, shop

__all__ = ["github", "hub", "shop"]


@pytest.fixture(autouse=True)
def no_declared_secrets(hermetic_environment, monkeypatch):
    """These tests use one value many times, and must see it unknown at first."""
    monkeypatch.setattr("agentci_core.redaction.known._declared", set())
