import pytest

from tests.agents.carried.shop import looks_up


@pytest.fixture
def model(fake_model, monkeypatch):
    for name, value in fake_model.env_for("openai", "anthropic").items():
        monkeypatch.setenv(name, value)
    fake_model.script = looks_up
    return fake_model
