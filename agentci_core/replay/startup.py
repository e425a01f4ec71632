"""Records and replays the embedding calls that an agent makes outside any trial, such as for an index at import."""

from collections.abc import Callable, Iterable

from agentci_core.agents.interception import ModelCall, RawReply
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer
from agentci_core.replay.context import ReplayContext
from agentci_core.replay.player import TrialPlayer
from agentci_core.replay.recorder import TrialRecorder, Unrecordable
from agentci_core.replay.recordings import TrialRecording
from agentci_core.replay.request import NotReplayable, read_call
from agentci_core.replay.sealing import shape_of

STARTUP = ""
"""Stands for a scenario's id in the file of recordings. No scenario can have it."""
_NO_SCENARIO = Scenario(scenario_id="startup")
_PAID = "The agent calls a model outside its trials, and each run pays for that. {}"
_NO_EMBEDDING = "Only embedding calls can be replayed there. Make the call when a trial first needs it."


class StartupCalls:
    """An `Interceptor` that treats each call as a trial of its own.

    It settles nothing: if another vector changes what a trial asks or answers, that trial's replay shows it.
    """

    skipped_s = 0.0

    def __init__(self, context: ReplayContext, note: Callable[[str], object]) -> None:
        self._context, self._note = context, note
        self._known: dict[str, TrialRecording] = {}
        self._open: dict[ModelCall, TrialRecorder] = {}
        self.used: dict[str, TrialRecording] = {}
        """The recordings of this run's calls, by their `shape`. A baseline keeps these."""

    def load(self, recordings: Iterable[TrialRecording]) -> None:
        self._known |= {each.calls[0].shape: each for each in recordings}

    def begin_attempt(self, conversation_id: str) -> None:
        """Does nothing: there is no trial."""

    async def before(self, call: ModelCall) -> RawReply | None:
        try:
            request = read_call(call, self._context)
            if not request.is_embedding:
                raise NotReplayable("the call", _NO_EMBEDDING)
        except NotReplayable as error:
            self._note(_PAID.format(error.reason))
            return None
        if recording := self._known.get(shape := shape_of(request)):
            reply = await TrialPlayer(self._context, _NO_SCENARIO, recording, may_go_live=False).before(call)
            if isinstance(reply, RawReply):
                self.used[shape] = recording
                return reply
        self._open[call] = TrialRecorder(self._context, _NO_SCENARIO)
        await self._open[call].before(call)
        return None

    def after(self, call: ModelCall, reply: RawReply | None) -> None:
        if not ((recorder := self._open.pop(call, None)) and reply and reply.complete):
            return
        recorder.after(call, reply)
        pending = recorder.finish(Answer(model_calls=1))
        if isinstance(pending, Unrecordable):
            self._note(_PAID.format(pending.reason))
        else:
            recording = pending.seal([], passed=True, judged_as=None)
            self._known[recording.calls[0].shape] = self.used[recording.calls[0].shape] = recording
