"""What is particular to baselines in a bucket. test_baseline_stores.py has the contract."""

import json

import pytest

from agentci_core.baselines import s3_store
from agentci_core.baselines.s3_store import S3Store
from agentci_core.storage.bucket import Bucket
from agentci_core.support.errors import EvaluationError
from tests.report.samples import baseline

pytestmark = pytest.mark.heavy
A, B, C = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture
def store(relay, address):
    return S3Store(Bucket.at(address))


def edit_index(store, change):
    store.folder("support").update("index.json", lambda old: json.dumps(change(json.loads(old))).encode())


@pytest.mark.parametrize("history", [0, 9000])
def test_a_look_up_takes_two_requests_however_long_the_history(store, relay, history):
    store.save(baseline(A))
    newer = [{"name": f"{n:040}.json", "sha256": "0" * 64} for n in range(history)]
    edit_index(store, lambda index: index | {"entries": newer + index["entries"]})
    relay.requests.clear()

    assert store.find("support", [*(f"f{n:039}" for n in range(999)), A]).commit == A
    assert len(relay.requests) == 2


def test_the_index_keeps_the_newest_and_what_a_newer_version_added(store, monkeypatch):
    monkeypatch.setattr(s3_store, "INDEXED", 2)
    store.save(baseline(A))
    edit_index(store, lambda index: index | {"reference": "pinned"})
    store.save(baseline(B))
    store.save(baseline(C))

    assert [bool(store.find("support", [commit])) for commit in (A, B, C)] == [False, True, True]
    assert json.loads(store.folder("support").get("index.json").content)["reference"] == "pinned"


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("index", None, "index is missing"),
        ("index", b"", "not valid JSON"),
        ("index", b'{"schema_version": 1}', "entries: Field required"),
        ("index", b'{"schema_version": 2, "entries": []}', "Upgrade AgentCI"),
        ("saved", None, "has been deleted"),
        ("saved", baseline(A, run_id="other").model_dump_json().encode(), "has been changed"),
    ],
    ids=["no index", "empty index", "hollow index", "newer index", "no baseline", "edited baseline"],
)
def test_damage_is_an_error_and_a_damaged_index_is_not_overwritten(store, key, content, message):
    store.save(saved := baseline(A))
    folder = store.folder("support")
    [name] = folder.keys(key)
    folder.delete(name) if content is None else folder.update(name, lambda _: content)

    with pytest.raises(EvaluationError, match=message):
        store.find("support", [A])
    if key == "index":
        with pytest.raises(EvaluationError, match=message):
            store.save(baseline(B))
    else:
        store.save(saved)
        assert store.find("support", [A]) == saved


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_first_save_that_stops_half_way_leaves_a_usable_store(store, relay, writes):
    relay.fail("PUT", *[None] * writes, (403, "AccessDenied"))
    with pytest.raises(EvaluationError, match="could not be written"):
        store.save(baseline(A))

    assert store.find("support", [A]) is None
    store.save(baseline(B))
    assert store.latest("support").commit == B
