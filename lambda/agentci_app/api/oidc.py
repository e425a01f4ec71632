"""Verifies a GitHub Actions OIDC token, and returns what it says about the calling workflow run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http.client import HTTPException
from urllib.request import urlopen

import jwt
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from starlette.requests import Request

from agentci_app.api.refusal import RequestRefused
from agentci_core.support.urls import is_confidential, origin

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"
_KEYS_LIFE_S = 600
_REFETCH_AFTER_S = 1
"""The least time between fetches of the keys. A new key must soon work, but made-up ids must not cost a fetch each."""
_CLOCK_SKEW_S = 30
_TIMEOUT_S = 4
_FIX = "Send the job's OIDC token, with the App's address as its audience."


class Claims(BaseModel):
    """Who is calling. Any repository on GitHub can get a valid token, so this alone permits nothing."""

    model_config = ConfigDict(frozen=True)

    repository: str
    repository_id: PositiveInt
    ref: str
    event_name: str
    run_id: PositiveInt
    workflow_ref: str = ""


class Verifier:
    """Verifies tokens. It caches the issuer's keys, so keep one for the life of the process."""

    def __init__(self, issuer: str = GITHUB_ISSUER, audience: str | None = None) -> None:
        """Takes the audience from each request's host, unless one is given.

        That is safe for a function URL, which AWS routes by its host.
        """
        self._issuer = issuer.rstrip("/")
        self._audience = audience

    def claims_of(self, request: Request) -> Claims:
        """Verifies a request's token.

        It refuses with 401 for a bad token, and with 503 if the issuer cannot be reached.
        """
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise RequestRefused(401, "The request has no bearer token.", _FIX)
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
            raise RequestRefused(401, f"The OIDC token is not valid: {error}.", _FIX) from None
        except ValidationError as error:
            raise RequestRefused(401, f"The OIDC token has no valid `{error.errors()[0]['loc'][0]}`.", _FIX) from None

    def check(self) -> None:
        """Fetches the issuer's keys unless they are cached, and refuses with 503 if it cannot."""
        with self._refusing_if_unreachable(jwt.PyJWTError):
            self._keys.get_signing_keys()

    def _key(self, key_id: str) -> jwt.PyJWK:
        self.check()
        try:
            with self._refusing_if_unreachable(jwt.PyJWKClientConnectionError):
                return self._keys.get_signing_key(key_id)
        except jwt.PyJWKClientError:
            raise jwt.InvalidTokenError("it is not signed with a key of the issuer") from None

    @cached_property
    def _keys(self) -> jwt.PyJWKClient:
        """Finds the address of the issuer's keys in its discovery document."""
        with urlopen(_https(f"{self._issuer}/.well-known/openid-configuration"), timeout=_TIMEOUT_S) as reply:
            discovery = json.load(reply)
        if discovery["issuer"] != self._issuer:
            raise ValueError("it names another issuer")
        return jwt.PyJWKClient(
            _https(discovery["jwks_uri"]), lifespan=_KEYS_LIFE_S, timeout=_TIMEOUT_S, cooldown_duration=_REFETCH_AFTER_S
        )

    @contextmanager
    def _refusing_if_unreachable(self, failure: type[jwt.PyJWTError]) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException, ValueError, KeyError, TypeError, failure) as error:
            why = f"The App could not get the keys of {self._issuer}: {error}."
            raise RequestRefused(503, why, "Run the job again.") from error


def _https(url: str) -> str:
    if not is_confidential(url):
        raise ValueError(f"{url} is not https")
    return url
