"""Decides which masked values belong to one trial, so that another trial may have others in their place."""

import time
from collections.abc import Iterable

from agentci_core.model.base import Record
from agentci_core.model.scenario import Scenario
from agentci_core.redaction.known import find_known
from agentci_core.replay.context import ReplayContext
from agentci_core.replay.masks import Kind, Value
from agentci_core.replay.request import NotReplayable
from agentci_core.replay.server_state import MADE_BY_REPLIES
from agentci_core.replay.times import clock_readings, is_padded_alike, is_round

_IDS = ("uuid", "call_id")


class OwnValue(Record):
    """A value that belonged to the recorded trial."""

    kind: Kind
    text: str
    readings: list[str]
    """For a time, the ways in which it agreed with the clock."""


class TrialValues:
    """Follows one attempt at a trial. A value is judged when it is first met."""

    def __init__(self, context: ReplayContext, scenario: Scenario) -> None:
        self._context, self._scenario, self._start = context, scenario, time.time()
        self._given: str | None = None
        self._replies: list[str] = []
        self._readings: dict[Value, list[str]] = {}
        self._is_own: dict[Value, bool] = {}
        self.replacements: dict[Value, str] = {}
        """In a replay, what stands in the place of each of the recorded trial's values."""

    def note_reply(self, text: str) -> None:
        """Takes a reply's text. What the model says first is not the trial's own."""
        self._replies.append(text)

    def check_state(self, state: Iterable[tuple[str, object]]) -> None:
        """Raises NotReplayable if a request names state on the server that no reply of this trial made."""
        for what, name in state:
            if what not in MADE_BY_REPLIES or not any(str(name) in reply for reply in self._replies):
                reason = (
                    f"A request names {what}, which can change while the request does not. Send the content itself."
                )
                raise NotReplayable(f"the use of {what}", reason)

    def own(self, value: Value) -> OwnValue | None:
        """Describes a value that belongs to this trial, or gives None if it must be the same in a replay."""
        if value not in self._is_own:
            self._is_own[value] = self._was_made_here(value)
        if not self._is_own[value]:
            return None
        return OwnValue(kind=value.kind, text=value.text, readings=self._read(value))

    def adopt(self, pairs: Iterable[tuple[OwnValue, Value]]) -> Value | None:
        """Lets new values stand for recorded ones. If one cannot, it returns that one and adopts none."""
        adopted = dict(self.replacements)
        ids = {(old.kind, new): old.text for old, new in adopted.items() if old.kind in _IDS}
        for recorded, new in pairs:
            old = Value(recorded.kind, recorded.text)
            if not (self.own(new) or old == new):
                return new
            # If the old text could be read in two ways, only a new one that is right in both proves anything.
            if not set(recorded.readings) <= set(self._read(new)):
                return new
            if new.kind == "time" and not is_padded_alike(old.text, new.text):
                return new
            if new.kind in _IDS and (adopted.get(old, new.text), ids.setdefault(new, old.text)) != (new.text, old.text):
                return new
            adopted[old] = new.text
        self.replacements = adopted
        return None

    def _read(self, value: Value) -> list[str]:
        if value.kind == "time" and value not in self._readings:
            self._readings[value] = clock_readings(value.text, self._start, time.time())
        return self._readings.get(value, [])

    def _was_made_here(self, value: Value) -> bool:
        kind, text = value
        if kind in ("folder", "cli"):
            return True
        if (kind == "time" and not self._read(value)) or any(text in reply for reply in self._replies):
            return False
        if self._given is None:
            self._given = "\n".join([repr(self._scenario), *(value for _, value in self._context.variables)]).lower()
        if text.lower() in self._given or find_known(text):
            return False
        if kind == "uuid":
            return not self._context.is_id_in_files(text)
        return not (kind == "time" and is_round(text) and self._context.is_in_files(text))
