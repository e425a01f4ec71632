"""The contract of every baseline store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.baselines.store import open_store
from agentci_core.support.errors import EvaluationError, InputError
from tests.report.samples import baseline

A, B, C = "a" * 40, "b" * 40, "c" * 40


@pytest.fixture
def local(project):
    return open_store("local", project.root, None)


def test_an_empty_store_has_no_baseline(store):
    assert store.find("support", [A]) is None
    assert store.latest("support") is None


def test_find_gives_the_first_commit_that_has_a_baseline_unchanged(store):
    first, second = baseline(A), baseline(B)
    store.save(first)
    store.save(second)

    assert store.find("support", [C, A, B]) == first
    assert store.find("support", [B, A]) == second
    assert store.find("support", [C]) is None
    assert store.find("support", []) is None


def test_saving_a_commit_again_replaces_it_and_makes_it_the_latest(store):
    again = baseline(A, days=5, run_id="again")
    for saved in (baseline(A), baseline(B), again):
        store.save(saved)

    assert store.find("support", [A]) == store.latest("support") == again


@pytest.mark.parametrize("commit", [None, "../../escape"])
def test_a_baseline_needs_no_real_commit(store, commit):
    store.save(saved := baseline(commit))

    assert store.latest("support") == saved


def test_baselines_are_keyed_by_suite_whatever_its_name(store, project):
    names = ["a/b", "A-b", ".", "../../x.lock", "日本 @{~\n" * 80]
    for name in names:
        store.save(baseline(A, suite=name))

    assert [store.find(name, [A]).suite for name in names] == names
    assert project.git("status", "--porcelain") == ""


def test_eight_saves_at_the_same_time_lose_nothing(store):
    commits = [str(n) * 40 for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store.save, map(baseline, commits)))

    assert [store.find("support", [commit]).commit for commit in commits] == commits


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"schema_version": 2}, "Upgrade AgentCI"),
        ({"run_id": None}, "run_id: Input should be a valid string"),
        ({"scenarios": {"x": baseline(A).scenarios["refund"].model_copy(update={"runs": []})}}, "differ in length"),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_a_damaged_entry_is_an_error_and_never_no_baseline(stores, damage, message):
    store, unchecked = stores
    unchecked.save(baseline(A).model_copy(update=damage))

    with pytest.raises(EvaluationError, match=message):
        store.find("support", [A])
    with pytest.raises(EvaluationError, match=message):
        store.latest("support")


@pytest.mark.parametrize("content", [b"", b'{"schema_version": 1, "sui', b"\xff\xfe", b"[]"])
def test_a_local_file_that_is_no_baseline_is_named(local, project, content):
    local.save(baseline(A))
    (path,) = project.root.glob(".agentci/baselines/*/*.json")
    path.write_bytes(content)

    with pytest.raises(EvaluationError, match=f"{A}.json: This baseline cannot be read"):
        local.find("support", [A])


def test_a_folder_that_cannot_be_written_is_a_clear_error(local, project):
    project.write(".agentci", "a file in the way")

    with pytest.raises(EvaluationError, match="cannot be written"):
        local.save(baseline(A))


def test_the_git_store_needs_a_repository(project):
    with pytest.raises(InputError, match="not in a git repository"):
        open_store("git", project.root, None)
