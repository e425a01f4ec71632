import pytest

from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python


@pytest.fixture
def shop_model(fake_model, monkeypatch):
    """Asks for `lookup_order` once for each number that the user gives, then answers. Each reply has 100+10 tokens."""

    def script(request):
        last = request.messages[-1] if request.messages else {}
        said = request.text.rpartition("\n")[2] if last.get("role") == "user" else ""
        has_tools = request.body.get("tools") or request.body.get("toolConfig")
        orders = [int(word) for word in said.split() if word.isdigit()] if has_tools else []
        if orders:
            return Reply(tool_calls=[("lookup_order", {"order_id": order}) for order in orders], tokens=(100, 10))
        return Reply(text=None if request.schema else "It has shipped.", tokens=(100, 10))

    fake_model.script = script
    for name, value in fake_model.env_for("openai", "anthropic").items():
        monkeypatch.setenv(name, value)
    return fake_model


@pytest.fixture
def frameworks(monkeypatch):
    return agents_python(monkeypatch)
