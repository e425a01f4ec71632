"""S3, and the App's store."""

import pytest

from tests.action.shop import Shop
from tests.e2e.faults.harness import fault
from tests.helpers.parts import CLOSED_URL
from tests.helpers.relay import CUT, DRIP, LOSE_REPLY, PAGE, Relay

pytestmark = pytest.mark.heavy
ONE_TRY = {"AWS_MAX_ATTEMPTS": "1"}
LASTING = fault(
    "S3 is gone, keeps answering 429 or 5xx, or sends garbage",
    "Exit code 3, before any trial. It is never taken for a store without baselines.",
)
SLOW = fault(
    "S3 never answers, or sends a byte at a time",
    "Exit code 3, after 36 s and a second for every 20 kB that was to come.",
)


@pytest.fixture
def s3(project, minio, monkeypatch):
    """Stands between MinIO and a committed suite that keeps its baselines there."""
    with Relay(minio.url) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        relay.address, relay.shop = f"s3://{minio.new_bucket()}/team", Shop(project)
        relay.shop.config(baselines={"store": relay.address})
        project.commit()
        yield relay


@pytest.fixture
def app(project, api, issuer, monkeypatch):
    """The same for the App, as a push job sees it."""
    api.become()
    with Relay(api.url) as relay:
        relay.shop = Shop(project)
        relay.shop.config(baselines={"store": relay.url})
        project.commit()
        yield relay


def first_try_of_each(*faults):
    """Fails every other request about baselines, with each of `faults` in turn."""
    left = [each for one in faults for each in (one, None)]
    return lambda method, path: left.pop(0) if left and "baselines" in path else None


def regression_is_found(project, store, faults):
    store.fault = first_try_of_each(*faults)
    project.suffer("baseline", "record", exits=0)
    recorded = project.git("rev-parse", "HEAD")
    store.shop.break_refunds()
    store.fault = first_try_of_each(*reversed(faults))
    return project.verdict(exits=1)["compared_with"]["commit"] == recorded


@fault(
    "S3 answers 429 or 5xx, loses a reply or sends half of one, for a moment",
    "Tries each request three times (`AWS_MAX_ATTEMPTS`). The baseline is saved once, and found.",
)
def test_passing_faults_of_s3_lose_nothing(project, s3):
    assert regression_is_found(project, s3, [(503, "SlowDown"), (502, b"<html>"), LOSE_REPLY, (429, b""), CUT])


@pytest.mark.parametrize(
    "how",
    [
        *(pytest.param(how, marks=LASTING) for how in ("gone", (429, b""), PAGE, (400, b"\xff<"), CUT)),
        pytest.param(DRIP, marks=SLOW),
    ],
)
def test_s3_that_cannot_be_read_is_never_a_missing_baseline(project, s3, how):
    s3.fault = lambda method, path: how
    address = {"AWS_ENDPOINT_URL": CLOSED_URL} if how == "gone" else {}

    result = project.suffer("eval", exits=3, env=ONE_TRY | address, timeout=60)

    assert f"{s3.address}/baselines/" in result.stderr and project.runs() == []


@fault(
    "S3 goes away in mid-run, or a proxy answers its writes",
    "An evaluation keeps its verdict. A recording exits with 3, and names the command that saves its trials.",
)
def test_trials_survive_a_store_that_takes_no_write(project, s3):
    s3.fault = lambda method, path: None if method != "PUT" else (200 if "baselines" in path else 500, b"")

    notes = project.verdict(exits=0, env=ONE_TRY)["notes"]
    failed = project.suffer("baseline", "record", exits=3, env=ONE_TRY)
    s3.fault = lambda method, path: None
    run_id = project.runs()[-1].run_id

    assert any(note.startswith("This run is not kept") for note in notes)
    assert f"agentci baseline set {run_id}" in failed.stderr
    project.suffer("baseline", "set", run_id, exits=0)


@fault(
    "The S3 prefix is mistyped", "There is no baseline, and the report says that no suite has one under that prefix."
)
def test_a_prefix_without_any_baseline_is_named(project, s3):
    project.suffer("baseline", "record", exits=0)
    mistyped = ("--set", f"baselines.store={s3.address}s")

    for _ in ("into an empty prefix", "beside the first run's upload"):
        assert f"{s3.address}s/baselines/ is empty" in project.verdict(*mistyped, exits=0)["notes"][0]
    assert project.verdict("--set", "name=another", exits=0)["notes"] == []


@fault(
    "The App answers 429 or 5xx, loses a reply or sends half of one, for a moment",
    "Tries each request four times, and obeys `Retry-After`. The baseline is saved, and found.",
)
def test_passing_faults_of_the_app_lose_nothing(project, app):
    assert regression_is_found(project, app, [(429, b"{}", {"Retry-After": 1}), LOSE_REPLY, CUT, (502, b"")])


@fault(
    "The App keeps failing, or sends garbage",
    "Exit code 3. It is never taken for a store without baselines, or for one that has saved.",
)
@pytest.mark.parametrize(
    ("how", "route"), [((503, b""), "lookup"), (PAGE, "lookup"), ((200, b"{}"), "lookup"), (PAGE, "baselines")]
)
def test_an_app_that_cannot_be_read_is_an_error(project, app, how, route):
    app.fault = lambda method, path: how if path.endswith(route) else None

    assert app.url in project.suffer("baseline", "record", exits=3).stderr
