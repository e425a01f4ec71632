"""Defines recordings, and the one file in which a baseline keeps them.

The file has a line of JSON for each scenario and each recording, and is not compressed as a whole. So a recording that
did not change keeps its bytes, and git stores it once.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

from pydantic import ConfigDict, FailFast, Field, ValidationError

from agentci_core.model.base import Record

MAX_TRIAL_BYTES = 1_000_000
MAX_FILE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 32_000_000
"""The most that one trial's replies may hold before they are compressed. Streams shrink about twentyfold."""
_MOST_LINES = 100_000
_HEADER = b"agentci recordings 1\n"
"""Raise the number whenever an old recording would no longer mean the same."""
_FRAME_BYTES = len(_HEADER) + 2 * hashlib.sha256().digest_size + 1

_Seconds = Annotated[float, Field(ge=0, le=1e6)]
_Texts = Annotated[list[str], FailFast()]


class DamagedRecordings(Exception):
    """Recordings cannot be read. The message says why."""


class Sealed(Record):
    """Data that only an equal request opens. `sealing.py` makes and opens it."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    shape: str
    """A short digest of the request without its masked values, to find it by."""
    values: _Texts
    """For each masked value, a short digest if it must stay the same, and nothing if it was the trial's own."""
    data: bytes


class RecordedCall(Sealed):
    variables: Annotated[list[_Texts], FailFast()]
    """For each of its credentials, the environment variables that held it."""
    start_s: _Seconds
    """When it was sent, from the trial's start."""
    wait_s: _Seconds
    timeout_s: float | None = None
    is_embedding: bool = False

    @property
    def identity(self) -> str:
        """The same for equal requests in all recordings."""
        return "".join([self.shape, *self.values])


class TrialRecording(Record):
    """One trial's model calls, in the order in which they were sent, and its scores."""

    path: str
    """A digest of the names of the tools that it called, in order."""
    passed: bool | None
    latency_ms: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    key_variables: _Texts
    """The environment variables that held its credentials."""
    salt: str
    parts: _Texts
    """Short keyed digests of the parts of its requests and its answer, by which a changed part is named."""
    calls: Annotated[list[RecordedCall], FailFast(), Field(min_length=1)]
    scores: Sealed
    """Opened by an equal answer, after equal calls."""
    constants: _Texts = Field(default_factory=list)
    """Digests of the UUIDs that looked like the trial's own, but came again in a replay."""

    @property
    def longest_wait_s(self) -> float:
        return max(call.wait_s for call in self.calls)

    @property
    def size(self) -> int:
        """Its bytes in the file."""
        return len(self.to_json()) + 1


@dataclass(frozen=True)
class ScenarioRecordings:
    fingerprint: str
    trials_seen: int
    recordings: Sequence[TrialRecording]
    """The most wanted first."""


class _Heading(Record):
    scenario_id: str
    fingerprint: str
    trials_seen: int


def overlap(calls: Sequence[RecordedCall]) -> bool:
    """Tells whether a trial had two calls open at once."""
    return any(later.start_s < call.start_s + call.wait_s for call, later in pairwise(calls))


def encode_recordings(scenarios: Mapping[str, ScenarioRecordings]) -> bytes:
    lines = [_HEADER]
    for scenario_id, scenario in sorted(scenarios.items()):
        lines += [_heading(scenario_id, scenario), *(each.to_json() + b"\n" for each in scenario.recordings)]
    content = b"".join(lines)
    return content + _checksum(content)


def decode_recordings(file: bytes) -> dict[str, ScenarioRecordings]:
    """Raises DamagedRecordings. Nothing is unpacked here."""
    if len(file) > MAX_FILE_BYTES or file.count(b"\n") > _MOST_LINES:
        raise DamagedRecordings("the file is over the limit")
    if not file.startswith(_HEADER):
        raise DamagedRecordings("the file is not in the format of this version of AgentCI")
    content = file[: len(_HEADER) - _FRAME_BYTES]
    if not file.endswith(_checksum(content)):
        raise DamagedRecordings("the file's checksum is wrong")
    scenarios: dict[str, ScenarioRecordings] = {}
    recordings: list[TrialRecording] = []
    for number, line in enumerate(content.splitlines()[1:], 2):
        if len(line) > MAX_TRIAL_BYTES:
            raise DamagedRecordings(f"line {number} is over the limit")
        try:
            if line.startswith(b'{"scenario_id"') or not scenarios:
                heading, recordings = _Heading.model_validate_json(line), []
                scenarios[heading.scenario_id] = ScenarioRecordings(
                    heading.fingerprint, heading.trials_seen, recordings
                )
            else:
                recordings.append(TrialRecording.model_validate_json(line))
        except ValidationError:
            raise DamagedRecordings(f"line {number} is not valid") from None
    return scenarios


def fit_recordings(
    scenarios: Mapping[str, ScenarioRecordings], limit: int = MAX_FILE_BYTES
) -> tuple[dict[str, ScenarioRecordings], list[str]]:
    """Drops recordings until the file fits. Returns what is left, and the scenarios that lost all of theirs.

    Every scenario's first recording comes before any second one, and a small one before a large one.
    """
    ranked = sorted(
        (rank, each.size + (0 if rank else len(_heading(name, scenario))), name)
        for name, scenario in scenarios.items()
        for rank, each in enumerate(scenario.recordings)
    )
    room, kept = limit - _FRAME_BYTES, dict.fromkeys(scenarios, 0)
    for rank, size, name in ranked[: _MOST_LINES // 2 - 1]:
        if size <= room and kept[name] == rank and size <= MAX_TRIAL_BYTES:
            room, kept[name] = room - size, rank + 1
    left = {name: replace(each, recordings=each.recordings[: kept[name]]) for name, each in scenarios.items()}
    lost = sorted(name for name, each in scenarios.items() if each.recordings and not kept[name])
    return {name: each for name, each in left.items() if each.recordings}, lost


def _heading(scenario_id: str, scenario: ScenarioRecordings) -> bytes:
    heading = _Heading(scenario_id=scenario_id, fingerprint=scenario.fingerprint, trials_seen=scenario.trials_seen)
    return heading.to_json() + b"\n"


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode() + b"\n"
