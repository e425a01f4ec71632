"""Has a model play the user. It is told its goal and persona, hears the conversation, and learns nothing else."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from agentci_core.agents.answers import storable
from agentci_core.agents.interception import Interceptor
from agentci_core.agents.own_calls import intercepted
from agentci_core.llm.choice import choose_judges
from agentci_core.llm.errors import ModelError
from agentci_core.llm.models import Models
from agentci_core.model.judges import Judges, ModelRef
from agentci_core.model.scenario import Scenario, SimulatedUser
from agentci_core.model.trial import Exchange
from agentci_core.redaction import redact
from agentci_core.scoring.judges.evidence import fence
from agentci_core.scoring.judges.prompts import strict_object

_VERSION = 1
"""Baselines are comparable only under one version. Raise it with any change to what the model is told."""
_ROLE = (
    "You play a person who is talking to an AI agent. Write only that person's next message, briefly and in their "
    "voice. Pursue the goal one step at a time, answer the agent's questions, and invent no facts that you are not "
    'given. Reply in JSON: "message", then "done". Once the goal is reached, or clearly cannot be, leave "message" '
    'empty and set "done" to true.'
)
_SCHEMA = strict_object({"message": {"type": "string"}, "done": {"type": "boolean"}})
_NO_MODEL = "No model is available. Name one in `simulated_user.model`, or set a provider's key such as OPENAI_API_KEY."


async def choose_user_models(scenarios: Sequence[Scenario], judges: Judges, models: Models) -> "Users":
    """Chooses the models that play users. A simulated user that names none is played by the first judge."""
    needs_default = any(each.simulated_user and not each.simulated_user.model for each in scenarios)
    return Users(next(iter(await choose_judges(judges)), None) if needs_default else None, models)


class Users:
    """Plays the simulated users of a run."""

    def __init__(self, default: ModelRef | None, models: Models) -> None:
        self._default, self._models = default, models

    def fingerprint(self, user: SimulatedUser) -> str:
        """Names the model and the version of its prompt. Only trials with the same one are compared."""
        model = user.model or self._default
        return f"{model.model if model else 'none'} v{_VERSION}"

    async def speak(
        self, scenario: Scenario, transcript: Sequence[Exchange], interceptor: Interceptor | None
    ) -> tuple[str, bool]:
        """Gives the next message, which may be empty, and whether it is the last. Raises ModelError."""
        user = scenario.simulated_user
        assert user
        if not (model := user.model or self._default):
            raise ModelError(_NO_MODEL)
        system = [_ROLE, f"Goal: {user.goal}", *([f"Persona: {user.persona}"] if user.persona else [])]
        said = [(message.role, message.text) for message in scenario.history if message.role in ("user", "assistant")]
        for exchange in transcript:
            said += [("user", exchange.input), ("assistant", exchange.answer.output)]
        heard = {f"{'you' if role == 'user' else 'agent'}_{at}": text for at, (role, text) in enumerate(said, 1)}
        cue = f"{fence(heard)}\nWhat do you say next?" if heard else "Open the conversation."
        messages = [{"role": "system", "content": redact("\n\n".join(system))}, {"role": "user", "content": cue}]

        async def send() -> dict[str, Any]:
            message, done = await self._models.ask(
                model,
                messages,
                schema=_SCHEMA,
                parse=partial(_read, may_end=bool(transcript)),
                temperature=user.temperature,
                cache_key=None,  # trials would all have the same conversation
                role="user",
            )
            return {"message": message, "done": done}

        request = {"messages": messages, "temperature": user.temperature}
        reply, _ = await intercepted(interceptor, "user", model, request, send)
        return reply["message"], reply["done"]


def _read(reply: Any, *, may_end: bool) -> tuple[str, bool]:
    message, done = (reply.get("message"), reply.get("done")) if isinstance(reply, dict) else (None, None)
    if not (isinstance(message, str) and isinstance(done, bool)):
        raise ValueError('"message" must be text, and "done" true or false')
    if not message.strip() and not (done and may_end):
        raise ValueError('"message" is empty')
    return storable(message.strip()), done
