import pytest

from agentci_core.agents import provider_errors


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(provider_errors, "_FIRST_DELAY_S", 0.002)


@pytest.fixture
def endless_patience(monkeypatch):
    """For tables of cases, in which one's failure must not use up the next one's retries."""
    monkeypatch.setattr(provider_errors, "_RETRY_BUDGET", 10_000)
