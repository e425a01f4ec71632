"""Turns a GitHub Actions OIDC token into the facts that GitHub vouches for."""

import json
import math
import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.request import urlopen

import jwt
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from starlette.requests import Request

from agentci_app.api.refusal import Refusal
from agentci_core.model.addresses import is_confidential, origin

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"
_KEYS_LIFE_S = 600
_UNKNOWN_KEY_PAUSE_S = 10
_CLOCK_SKEW_S = 30
_TIMEOUT_S = 4
_FIX = "Send the job's OIDC token, with the App's address as its audience."


class Claims(BaseModel):
    """Any repository on GitHub can get a valid token, so these say who is calling and not what they may do."""

    model_config = ConfigDict(frozen=True)

    repository: str
    repository_id: PositiveInt
    ref: str
    event_name: str
    run_id: PositiveInt
    workflow_ref: str = ""


class Verifier:
    """Keep one for the life of the process: it holds the issuer's keys."""

    def __init__(
        self, issuer: str = GITHUB_ISSUER, audience: str | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Without `audience`, it is the host that was asked: right for a function URL, which is routed by its host."""
        self._issuer = issuer.rstrip("/")
        self._audience = audience
        self._clock = clock
        self._lock = threading.Lock()
        self._keys: dict[str, jwt.PyJWK] = {}
        self._fetched_at = self._missed_at = -math.inf

    def claims_of(self, request: Request) -> Claims:
        """Raises Refusal: 401 for a bad token, 503 if the issuer cannot be reached."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(401, "The request has no bearer token.", _FIX)
        return self.verify(token, origin(self._audience or str(request.base_url)))

    def verify(self, token: str, audience: str) -> Claims:
        try:
            payload = jwt.decode(
                token,
                self._key(str(jwt.get_unverified_header(token).get("kid"))).key,
                algorithms=["RS256"],
                issuer=self._issuer,
                audience=audience,
                leeway=_CLOCK_SKEW_S,
                options={"require": ["exp", "iat", "iss", "aud"]},
            )
            return Claims.model_validate(payload)
        except jwt.PyJWTError as error:
            raise Refusal(401, f"The OIDC token is not valid: {error}.", _FIX) from None
        except ValidationError as error:
            raise Refusal(401, f"The OIDC token has no valid `{error.errors()[0]['loc'][0]}`.", _FIX) from None

    def check(self) -> None:
        """Raises Refusal unless the issuer's keys are at hand."""
        with self._lock:
            if self._clock() - self._fetched_at > _KEYS_LIFE_S:
                self._fetch_keys()

    def _key(self, key_id: str) -> jwt.PyJWK:
        self.check()
        with self._lock:
            # A new key must work at once, but made-up ones must not cost a fetch each.
            if key_id not in self._keys and self._clock() - self._missed_at > _UNKNOWN_KEY_PAUSE_S:
                self._missed_at = self._clock()
                self._fetch_keys()
            if key_id not in self._keys:
                raise jwt.InvalidTokenError("it is not signed with a key of the issuer")
            return self._keys[key_id]

    def _fetch_keys(self) -> None:
        try:
            discovery = _fetch(f"{self._issuer}/.well-known/openid-configuration")
            if discovery["issuer"] != self._issuer:
                raise ValueError("it names another issuer")
            keys = jwt.PyJWKSet.from_dict(_fetch(discovery["jwks_uri"])).keys
        except (OSError, HTTPException, ValueError, KeyError, TypeError, jwt.PyJWTError) as error:
            why = f"The App could not get the keys of {self._issuer}: {error}."
            raise Refusal(503, why, "Run the job again.") from error
        self._keys = {key.key_id: key for key in keys if key.key_id and key.key_type == "RSA"}
        self._fetched_at = self._clock()


def _fetch(url: str) -> Any:
    if not is_confidential(url):
        raise ValueError(f"{url} is not https")
    with urlopen(url, timeout=_TIMEOUT_S) as reply:
        return json.load(reply)
