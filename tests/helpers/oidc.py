"""GitHub Actions' OIDC service on loopback: discovery, keys, and the endpoint at which a job asks for its token."""

import json
import secrets
import time
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.helpers.loopback import Handler, Loopback

REPOSITORY_ID = 4242
PUSH = {
    "repository": "shop/support",
    "repository_id": str(REPOSITORY_ID),
    "repository_owner": "shop",
    "ref": "refs/heads/main",
    "sha": "a" * 40,
    "event_name": "push",
    "run_id": "1",
    "run_attempt": "1",
    "actor": "octocat",
    "workflow_ref": "shop/support/.github/workflows/agentci.yml@refs/heads/main",
}
PULL_REQUEST = {"event_name": "pull_request", "ref": "refs/pull/7/merge"}


_KEYS = {}


def private_key(name):
    """Gives every thread the same key for a name, which `functools.cache` does not if they ask at once."""
    return _KEYS.get(name) or _KEYS.setdefault(name, rsa.generate_private_key(65537, 2048))


class _Handler(Handler):
    def do_GET(self):
        status, reply = self.server.owner.answer(urlsplit(self.path), self.headers.get("Authorization"))
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)


class Issuer(Loopback):
    """Claims are those of a push to shop/support's main, but for the ones given. None leaves a claim out."""

    handler = _Handler

    def __init__(self):
        self.key_ids = ["first"]
        """The keys that are published. The last one signs."""
        self.paths = []
        self.down = False
        self._jobs = {}

    def claims(self, audience, **claims):
        now = int(time.time())
        given = PUSH | {"iss": self.url, "aud": audience, "iat": now, "nbf": now - 300, "exp": now + 300} | claims
        numbers = ("iat", "nbf", "exp")
        return {name: value if name in numbers else str(value) for name, value in given.items() if value is not None}

    def token(self, audience, *, signed_by=None, key_id=None, **claims):
        key_id = key_id or self.key_ids[-1]
        return jwt.encode(self.claims(audience, **claims), private_key(signed_by or key_id), "RS256", {"kid": key_id})

    def job(self, **claims):
        """The variables of a job that has `id-token: write`."""
        secret = f"request-{secrets.token_hex(12)}"
        self._jobs[f"Bearer {secret}"] = claims
        url = f"{self.url}/token?api-version=2.0"
        return {"ACTIONS_ID_TOKEN_REQUEST_URL": url, "ACTIONS_ID_TOKEN_REQUEST_TOKEN": secret}

    def answer(self, url, authorization):
        self.paths.append(url.path)
        if self.down:
            return 503, {}
        if url.path == "/.well-known/openid-configuration":
            return 200, {"issuer": self.url, "jwks_uri": f"{self.url}/.well-known/jwks"}
        if url.path == "/.well-known/jwks":
            return 200, {"keys": [_public(key_id) for key_id in self.key_ids]}
        if url.path == "/token" and authorization in self._jobs:
            audience = dict(parse_qsl(url.query)).get("audience", "https://github.com/shop")
            return 200, {"value": self.token(audience, **self._jobs[authorization])}
        return 401, {}


def _public(key_id):
    numbers = jwt.algorithms.RSAAlgorithm.to_jwk(private_key(key_id).public_key(), as_dict=True)
    return numbers | {"kid": key_id, "alg": "RS256", "use": "sig"}
