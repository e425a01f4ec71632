"""Ties each request that an agent asks about to its trial, and decides whether it is sent.

The trial's interceptor decides first. A request that it lets go is still refused if it holds a placeholder for a key,
or if the budget is spent.
"""

from collections.abc import Callable, Mapping
from typing import Any

from agentci_core.agents.agent import Conversation
from agentci_core.agents.cost import known_cost
from agentci_core.agents.interception import Interceptor, ModelCall, RawReply, Refusal
from agentci_core.llm.ledger import Ledger
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt
from agentci_core.runtime.traffic.asking import MOST_REPLY_BYTES, missing_key, refusal

_ABOUT_THE_TRANSFER = ("content-length", "content-encoding", "transfer-encoding", "connection", "keep-alive")


def reply_for(decision: RawReply | Refusal) -> RawReply:
    """Returns the reply that the agent is to get, with its length."""
    if isinstance(decision, Refusal):
        return RawReply(*refusal(decision.why)[:3], complete=False)
    headers = {**_about_the_content(decision.headers), "content-length": str(len(decision.body))}
    return RawReply(decision.status, headers, decision.body, decision.complete)


def _about_the_content(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in headers.items() if name not in _ABOUT_THE_TRANSFER}


class Spending:
    """Holds one agent's calls to the budget while their trials run. A trial itself is charged only when it ends."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._in_flight = self._priced = 0
        self._priced_usd = 0.0

    @property
    def _usual_usd(self) -> float:
        return self._priced_usd / (self._priced or 1)

    def why_not(self) -> str | None:
        """Says why no further call may go out. The calls in flight count at the usual price."""
        return self.ledger.why_spent(self._in_flight * self._usual_usd)

    def begin(self) -> None:
        self._in_flight += 1

    def end(self, tokens: Mapping[str, Any] | None) -> float:
        """Returns what a call cost, or else the usual price. Without `tokens`, the provider did not serve it."""
        self._in_flight -= 1
        if tokens is None or self.ledger.budget_usd is None:
            return 0
        if (usd := known_cost(tokens, self.ledger)) is None:
            return self._usual_usd
        self._priced, self._priced_usd = self._priced + 1, self._priced_usd + usd
        return usd


class TurnCalls:
    """What became of the requests of one turn of one trial."""

    def __init__(self, interceptor: Interceptor | None, ledger: Ledger) -> None:
        self.interceptor, self._ledger = interceptor, ledger
        self.live: list[LiveCall] = []
        """The calls whose reply has not ended."""
        self.sent = self.replayed = 0
        self.is_over = False
        self.may_have_others = False
        """Whether a call that the interceptor did not get may have been this turn's."""
        self.refusal: Refusal | None = None
        self.error: Exception | None = None
        """A fault in the interceptor, to be raised in the trial's own task."""
        self._marks: dict[str, Any] = {}
        self._uncharged_usd = 0.0

    def refuse(self, decision: Refusal, **marks: Any) -> None:
        if not self.refusal:
            self.refusal, self._marks = decision, marks

    def spend(self, usd: float) -> None:
        self._uncharged_usd += usd
        self._ledger.uncharged_usd += usd

    def release(self) -> None:
        """Takes this turn's running cost off the budget, since its whole cost is about to be charged."""
        self.spend(-self._uncharged_usd)

    def refused(self, result: Answer | None) -> Answer | None:
        """Returns the turn's answer if one of its requests was refused, whatever the agent made of that."""
        if self.error:
            raise self.error
        if not self.refusal:
            return None
        costs = result.model_dump(include={"cost_usd", "replayed_cost_usd"}) if result else {}
        calls = None if self.may_have_others else self.sent + self.replayed
        counts = {"model_calls": calls, "replayed_calls": self.replayed}
        return Answer(outcome="unavailable", error=self.refusal.why, **counts, **costs, **self._marks)


class LiveCall:
    """A call that goes to its provider. Whoever carries it passes on the reply, and then calls `end`."""

    def __init__(self, call: ModelCall, spending: Spending, turn: TurnCalls | None, payer: TurnCalls | None) -> None:
        """`turn` is set if the call is known to be its own. `payer` is any turn that it may belong to."""
        self.complete = False
        """Whether the reply so far is whole, as far as its format shows, and holds no error."""
        self.tokens: Mapping[str, Any] = {}
        """The model's names and token counts, as in a trace's `model` step."""
        self.catch_up: Callable[[], object] = lambda: None
        """Passes on what has been sent and not yet read. It is called when the turn ends."""
        self._call, self._spending, self._turn, self._payer = call, spending, turn, payer
        self._head: tuple[int, dict[str, str]] | None = None
        self._body = bytearray()
        self._has_ended = self._is_cut = False
        spending.begin()
        if turn:
            turn.sent += 1
            turn.live.append(self)

    def responded(self, status: int, headers: Mapping[str, str]) -> None:
        """Takes the headers with lower-case names."""
        self._head = status, _about_the_content(headers)

    def feed(self, decompressed: bytes) -> None:
        room = MOST_REPLY_BYTES - len(self._body)
        self._body += decompressed[:room]
        self._is_cut |= len(decompressed) > room

    def end(self) -> None:
        if self._has_ended:
            return
        self._has_ended, was_served = True, bool(self._head and self._head[0] < 300)
        usd = self._spending.end(self.tokens if was_served else None)
        if self._payer and not self._payer.is_over:
            self._payer.spend(usd)
        else:  # no trial will be charged for it
            self._spending.ledger.add_lost_call(usd)
            self._spending.ledger.agent_calls += not self._payer
        if self._turn:
            self._turn.live.remove(self)
            complete = self.complete and was_served and not self._is_cut
            _tell(self._turn, self._call, self._head and RawReply(*self._head, bytes(self._body), complete))


def _tell(turn: TurnCalls, call: ModelCall, reply: RawReply | None) -> None:
    try:
        if turn.interceptor:
            turn.interceptor.after(call, reply)
    except Exception as error:
        turn.error = error


class ProgramCalls:
    """Decides on the requests of one program that AgentCI has started, and of the processes below it."""

    def __init__(
        self, spending: Spending, startup: Interceptor | None = None, forget: Callable[[], object] = lambda: None
    ) -> None:
        """`startup` gets the calls that are made while no turn runs."""
        self._spending, self._startup, self.forget = spending, startup, forget
        self._turns: dict[str, TurnCalls] = {}

    def begin_turn(self, conversation: Conversation) -> None:
        conversation.calls = self._turns[conversation.id] = TurnCalls(conversation.interceptor, self._spending.ledger)

    def end_turn(self, trial: str) -> bool:
        """Ends the turn's replies where they stand. Returns whether it may have made calls that were not offered."""
        turn = self._turns.pop(trial)
        for call in turn.live[:]:
            call.catch_up()
            call.end()
        turn.is_over = True
        return turn.may_have_others

    async def ask(
        self, call: ModelCall, trial: str | None = None, *, stray: bool = False, model: bool = True, whole: bool = True
    ) -> LiveCall | RawReply | Refusal:
        """Decides on a request. One that names no `trial` belongs to the running turn, if there is only one.

        A `stray` one comes from a thread or task that has outlived its trial. A request that is no `model` call is
        asked about only if it holds a placeholder. One whose body is not `whole` could not be read ahead.
        """
        candidates = [each for name, each in self._turns.items() if trial in (None, name)]
        turn = candidates[0] if len(candidates) == 1 and not stray else None
        if self._startup and not (self._turns or trial or stray) and model:
            turn = TurnCalls(self._startup, self._spending.ledger)
        if turn and turn.refusal:  # its result is settled, so a further call would be wasted
            return turn.refusal
        if model and not (turn and whole):
            turn = None
            for each in candidates:
                each.may_have_others |= each.interceptor is not None
        if turn and (decision := await self._offer(turn, call)):
            return decision
        if name := missing_key(call.url, call.headers, call.body):
            why = f"The agent needs {excerpt(name)} for a request that no recording answers. Set it, and run again."
            marks: dict[str, Any] = {"missing_key": name}
        elif why := self._spending.why_not() or "":
            marks = {"over_budget": not self._spending.ledger.stopped}
        else:
            return LiveCall(call, self._spending, turn, next(iter(candidates), None))
        for each in candidates:
            each.refuse(Refusal(why), **marks)
        if turn:
            _tell(turn, call, None)
        return Refusal(why)

    async def _offer(self, turn: TurnCalls, call: ModelCall) -> RawReply | Refusal | None:
        try:
            decision = await turn.interceptor.before(call) if turn.interceptor else None
        except Exception as error:
            turn.error, decision = error, Refusal("AgentCI failed while it decided on this request.")
        if isinstance(decision, Refusal):
            turn.refuse(decision)
        elif decision:
            turn.replayed += 1
        elif turn.is_over:
            _tell(turn, call, None)
            return Refusal("The trial has ended.")
        return decision
