"""Plays the user's side of a conversation: first the scenario's script, then the simulated user."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from agentci_core.agents.agent import Say
from agentci_core.agents.answers import total_of
from agentci_core.agents.interception import Interceptor
from agentci_core.llm.errors import ModelError
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer, Exchange
from agentci_core.scoring.turns import so_far

if TYPE_CHECKING:
    from agentci_core.engine.simulated_user import Users


async def talk(scenario: Scenario, users: "Users | None", say: Say, interceptor: Interceptor | None = None) -> Answer:
    """Runs a conversation to its end, and gives one answer that holds all of its turns."""
    transcript: list[Exchange] = []
    script, user, done = scenario.script, scenario.simulated_user, False
    for at in range(user.max_turns if user else len(script)):
        if at < len(script):
            said = script[at]
        else:
            assert users
            try:
                said, done = await users.speak(scenario, transcript, interceptor)
            except ModelError as error:
                return _whole(transcript, outcome="unavailable", error=f"The simulated user failed: {error}")
            if not said:
                break
        turn = so_far(scenario, transcript, said)
        if at < len(scenario.turns):  # an HTTP status that a turn asks for is an answer
            turn = turn.model_copy(update={"checks": [*scenario.checks, *scenario.turns[at].checks]})
        answer = await say(turn)
        transcript.append(Exchange(input=said, answer=answer))
        if done or answer.outcome != "answered":
            break
    return _whole(transcript)


def _whole(transcript: list[Exchange], **ending: Any) -> Answer:
    """Joins the turns into one answer: the last reply, with all that the agent did.

    A figure that is unknown for one turn is unknown for the whole.
    """
    answers = [exchange.answer for exchange in transcript] or [Answer()]
    passages = [answer.retrieved for answer in answers if answer.retrieved is not None]
    return answers[-1].model_copy(
        update={
            "transcript": transcript,
            "log": "",  # each turn has its own
            "tool_calls": _total([answer.tool_calls for answer in answers], []),
            "retrieved": _total(passages, []) if passages else None,
            "latency_ms": max(answer.latency_ms for answer in answers),
            **total_of(answers),
            **ending,
        }
    )


def _total(parts: Sequence[Any], zero: Any) -> Any:
    return None if None in parts else sum(parts, zero)
