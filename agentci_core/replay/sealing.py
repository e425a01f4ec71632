"""Encrypts a reply under a key that is derived from its request, and makes the short digests that stand beside it."""

import hmac
import json
import os
import zlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field, ValidationError

from agentci_core.model.base import Record
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Score
from agentci_core.replay.recordings import DamagedRecordings, Sealed
from agentci_core.replay.request import Part, Request
from agentci_core.replay.trial_values import OwnValue

_NONCE_BYTES = 12


class Contents(Record):
    """What is sealed beside a reply's body, or with the scores."""

    own: list[OwnValue]
    """The request's values that belonged to the trial, in order."""
    status: int = 200
    headers: dict[str, str] = Field(default_factory=dict)
    scores: list[Score] = Field(default_factory=list)
    judged_as: str | None = None


def digest(key: bytes, text: str, size: int = 3) -> str:
    """Returns a keyed digest. A short one points at a difference, but cannot confirm a guess of a secret."""
    return hmac.digest(key, text.encode(errors="surrogatepass"), "sha256")[:size].hex()


class PartDigests:
    """Makes the digests of parts. Their key holds the scenario's input, which the store does not."""

    def __init__(self, scenario: Scenario, salt: str) -> None:
        self._key = hmac.digest(salt.encode(), scenario.opening.encode(errors="surrogatepass"), "sha256")
        self.of_input = digest(self._key, "")

    def of(self, part: Part) -> str:
        return digest(self._key, part.template)


def shape_of(request: Request) -> str:
    return digest(request.secret, "shape", 6)


def value_digests(request: Request, is_own: Sequence[object]) -> list[str]:
    pairs = zip(request.values, is_own, strict=True)
    return ["" if own else digest(request.secret, f"value {value.text}") for value, own in pairs]


def key_for(request: Request, digests: Sequence[str], earlier_keys: Sequence[bytes] = ()) -> bytes:
    """Derives the key from all of the request but the trial's own values, which `digests` leaves blank."""
    fixed = [value.text if each else None for value, each in zip(request.values, digests, strict=True)]
    material = ["key", fixed, request.unnamed_credentials, [key.hex() for key in earlier_keys]]
    return hmac.digest(request.secret, json.dumps(material).encode(), "sha256")


def seal(key: bytes, contents: Contents, body: bytes = b"") -> bytes:
    nonce, header = os.urandom(_NONCE_BYTES), json.dumps(contents.model_dump(mode="json", exclude_defaults=True))
    return nonce + AESGCM(key).encrypt(nonce, zlib.compress(header.encode() + b"\n" + body), None)


def unseal(key: bytes, sealed: Sealed, most_bytes: int) -> tuple[Contents, bytes] | None:
    """Returns None if the key does not fit. Raises DamagedRecordings if it does, and the data is not valid."""
    try:
        packed = AESGCM(key).decrypt(sealed.data[:_NONCE_BYTES], sealed.data[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        return None
    try:
        unpacker = zlib.decompressobj()
        header, _, body = unpacker.decompress(packed, max(most_bytes, 1)).partition(b"\n")
        contents = Contents.model_validate(json.loads(header))
    except (zlib.error, ValidationError, ValueError, RecursionError):
        raise DamagedRecordings("a reply is not valid") from None
    if not unpacker.eof or len(contents.own) != sealed.values.count(""):
        raise DamagedRecordings("a reply is over the limit, or not valid")
    return contents, body
