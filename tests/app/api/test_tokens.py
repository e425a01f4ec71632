"""Which tokens the App believes."""

import time

import jwt
import pytest
from agentci_app.api.oidc import Verifier
from agentci_app.api.refusal import RequestRefused

from tests.helpers.oidc import REPOSITORY_ID

APP = "https://app.invalid"


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", clock := Clock())
    return clock


@pytest.fixture
def verifier(issuer, clock):
    return Verifier(issuer.url)


def refusal(verifier, token):
    with pytest.raises(RequestRefused) as caught:
        verifier.verify(token, APP)
    return f"{caught.value.status} {caught.value.why}"


def test_a_good_token_gives_its_claims_and_the_keys_are_fetched_once(issuer, verifier):
    for run_id in (1, 2):
        claims = verifier.verify(issuer.token(APP, run_id=run_id), APP)
        assert (claims.repository_id, claims.event_name, claims.run_id) == (REPOSITORY_ID, "push", run_id)

    assert issuer.paths == ["/.well-known/openid-configuration", "/.well-known/jwks"]


def test_every_other_token_is_refused(issuer, verifier):
    now, claims, header = int(time.time()), issuer.claims(APP), {"kid": "first"}
    tokens = [
        ("expired", issuer.token(APP, exp=now - 60)),
        ("not yet valid", issuer.token(APP, nbf=now + 600)),
        ('missing the "exp"', issuer.token(APP, exp=None)),
        ("Audience", issuer.token("https://github.com/shop")),
        ("Audience", issuer.token(APP + ".other.invalid")),
        ("issuer", issuer.token(APP, iss=issuer.url + "/other")),
        ("alg", jwt.encode(claims, None, "none", header)),
        ("alg", jwt.encode(claims, "a shared secret that is long enough", "HS256", header)),
        ("Signature verification failed", issuer.token(APP, signed_by="second")),
        ("not signed with a key of the issuer", issuer.token(APP, key_id="second")),
        ("repository_id", issuer.token(APP, repository_id=None)),
        ("repository_id", issuer.token(APP, repository_id="1/../2")),
        ("not valid", "é.é.é"),
        ("not valid", ""),
    ]

    for why, token in tokens:
        assert (found := refusal(verifier, token)).startswith("401") and why in found, found


def test_a_new_key_works_within_seconds_and_a_withdrawn_one_stops_working(issuer, verifier, clock):
    old = issuer.token(APP)
    verifier.verify(old, APP)
    issuer.key_ids = ["first", "second"]
    clock.now += 2
    assert verifier.verify(issuer.token(APP), APP).repository_id == REPOSITORY_ID

    issuer.key_ids = ["second"]
    clock.now += 601
    assert "not signed with a key of the issuer" in refusal(verifier, old)


def test_unknown_keys_do_not_cost_a_fetch_each(issuer, verifier):
    for number in range(5):
        refusal(verifier, issuer.token(APP, key_id=f"made-up-{number}", signed_by="first"))

    assert issuer.paths.count("/.well-known/jwks") == 1


def test_an_issuer_that_is_down_lets_nobody_in_and_is_not_the_callers_fault(issuer, verifier):
    issuer.down = True
    assert refusal(verifier, issuer.token(APP)).startswith("503")

    issuer.down = False
    assert verifier.verify(issuer.token(APP), APP).repository_id == REPOSITORY_ID
