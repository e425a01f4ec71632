"""Calls an agent that is only a model and a system prompt."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from agentci_core.agents.agent import Agent, Talk
from agentci_core.agents.answers import ONLY_THINKING, as_text, crashed, storable
from agentci_core.agents.interception import Interceptor
from agentci_core.agents.own_calls import intercepted
from agentci_core.llm.errors import ModelError, WrongRequest
from agentci_core.llm.thinking import split_thinking
from agentci_core.model.config import ModelAgent
from agentci_core.model.scenario import Scenario
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError

if TYPE_CHECKING:
    from agentci_core.agents.setup import AgentSetup
    from agentci_core.llm.models import Completion, Models

ECHO = "echo"


class BareModel:
    """Sends each turn straight to the model. The model client does the retries."""

    def __init__(self, suite: Suite, model: ModelAgent, models: "Models") -> None:
        # Left alone, a provider that hangs must end the run within two minutes.
        timeout = suite.config.timeout if "timeout" in suite.config.model_fields_set else None
        self._model = model.model_copy(update={"timeout": model.timeout or timeout})
        self._models = models
        self._prompt = _read_prompt(suite, model.system_prompt) if model.system_prompt else ""

    @classmethod
    async def open(cls, setup: "AgentSetup") -> Agent:
        assert setup.suite.config.agent_model
        return cls(setup.suite, setup.suite.config.agent_model, setup.models)

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        """Does nothing: no process of the user's runs, so none can remember an answer."""

    async def converse(
        self, talk: Talk, scenario_id: str | None = None, interceptor: Interceptor | None = None
    ) -> Answer:
        if interceptor:
            interceptor.begin_attempt(str(uuid4()))
        return await talk(partial(self._say, interceptor=interceptor))

    async def call(self, scenario: Scenario, interceptor: Interceptor | None = None) -> Answer:
        return await self.converse(lambda say: say(scenario), interceptor=interceptor)

    async def _say(self, scenario: Scenario, interceptor: Interceptor | None) -> Answer:
        if self._model.model == ECHO:
            text, thinking, _ = split_thinking(scenario.prompt)
            return Answer(output=text, thinking=thinking, tool_calls=[], cost_usd=0, model_calls=0)
        return await self.ask(self.messages_for(scenario), scenario, interceptor)

    def messages_for(self, scenario: Scenario, instructions: str = "") -> list[dict[str, Any]]:
        context = f"Context:\n{as_text(scenario.context)}" if scenario.context else ""
        system = "\n\n".join(filter(None, [self._prompt, instructions, context]))
        messages = [{"role": "system", "content": system}] if system else []
        return messages + [message.model_dump(exclude_unset=True) for message in scenario.conversation]

    async def ask(
        self,
        messages: list[dict[str, Any]],
        scenario: Scenario,
        interceptor: Interceptor | None,
        tools: Sequence[dict[str, Any]] = (),
    ) -> Answer:
        """Makes one call of the model, unless a recording answers it."""
        model = self._model.model_copy(update={"timeout": scenario.timeout or self._model.timeout})

        async def send() -> dict[str, Any]:
            reply = await self._models.complete(
                model, messages, temperature=model.temperature, role="agent", tools=tools
            )
            self._models.ledger.agent_calls += 1
            return _as_answer(reply).model_dump(mode="json")

        request = {"messages": messages, "temperature": model.temperature} | ({"tools": tools} if tools else {})
        try:
            fields, replayed = await intercepted(interceptor, "model", model, request, send)
        except WrongRequest as error:
            return crashed(str(error))
        except ModelError as error:  # none of the user's code ran, so even a timeout is the provider's
            return Answer(outcome="unavailable", error=str(error))
        fields["models"] = [excerpt(model.model)]
        return Answer(**fields, replayed_calls=int(replayed), replayed_cost_usd=replayed * (fields["cost_usd"] or 0))


def _as_answer(reply: "Completion") -> Answer:
    # The thinking is dropped: whether it comes inline is the server's choice, and no user sees a bare model's.
    output = split_thinking(storable(reply.text))
    cut_off = output.unfinished and not (output.answer or reply.tool_calls)
    return Answer(
        output=output.answer,
        outcome="crashed" if cut_off else "answered",
        error=ONLY_THINKING if cut_off else None,
        tool_calls=reply.tool_calls,
        latency_ms=reply.latency_ms,
        cost_usd=reply.cost_usd,
        cache_saving_usd=reply.cache_saving_usd,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        model_calls=1,
    )


def _read_prompt(suite: Suite, name: str) -> str:
    try:
        return (suite.root / name).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(
            f"system_prompt: cannot read {name!r}: {getattr(error, 'strerror', 'it is not UTF-8')}.",
            fix="Give the path of a UTF-8 text file, from the config's folder.",
            file=suite.config_file,
        ) from error
