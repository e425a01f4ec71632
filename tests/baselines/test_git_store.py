import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.baselines import git_store
from agentci_core.baselines.git_store import GitStore
from agentci_core.storage.documents import suite_key
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import Repo
from tests.helpers.fake_github import TOKEN, FakeGitHub
from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import Project
from tests.report.samples import baseline

A, B = "a" * 40, "b" * 40
REF = f"refs/agentci/baselines/{suite_key('support')}"


@pytest.fixture
def origin(project):
    project.commit("one")
    project.commit("two")
    return project


@pytest.fixture
def clone(origin, tmp_path):
    def make(name, *options):
        origin.git("clone", "-q", *options, origin.root.as_uri(), str(tmp_path / name))
        return Project(tmp_path / name)

    return make


def store_of(project, **env):
    return GitStore(Repo(project.root, env))


def test_eight_racing_pushes_from_shallow_clones_lose_nothing(clone):
    stores = [store_of(clone(f"racer{n}", "--depth=1")) for n in range(8)]
    commits = [str(n) * 40 for n in range(8)]
    start = threading.Barrier(8)

    def push(store, commit):
        start.wait()
        store.save(baseline(commit))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(push, stores, commits))

    reader = store_of(clone("reader", "--depth=1"))
    assert [reader.find("support", [commit]).commit for commit in commits] == commits


def test_a_killed_commands_ref_is_removed_and_a_running_ones_is_not(clone):
    mine = clone("mine")
    store_of(mine).save(baseline(A))
    running = f"refs/agentci/fetched/{int(time.time())}-ab"
    for ref in (running, "refs/agentci/fetched/1700000000-ab", "refs/agentci/fetched/0123456789abcdef"):
        mine.git("update-ref", ref, "HEAD")

    assert store_of(mine).latest("support").commit == A
    assert mine.git("for-each-ref", "--format=%(refname)", "refs/agentci/") == running


def test_a_clone_gains_objects_and_nothing_else(origin, clone, monkeypatch):
    store_of(clone("other")).save(baseline(A))
    mine = clone("mine")
    origin.git("tag", "theirs")
    mine.git("tag", "-a", "-m", "mine", "mine")
    mine.write("staged.txt", "staged")
    mine.git("add", "staged.txt")
    for setting in ("fetch.prune", "fetch.pruneTags", "push.followTags", "commit.gpgSign", "user.useConfigOnly"):
        mine.git("config", setting, "true")
    for hook in ("pre-push", "reference-transaction"):
        mine.write(f".git/hooks/{hook}", "#!/bin/sh\ntouch hook-ran\nexit 1\n").chmod(0o755)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}")

    def files():
        return {p: p.read_bytes() for p in mine.root.rglob("*") if p.is_file() and "objects" not in p.parts}

    before = files()
    store_of(mine).save(baseline(B))

    assert store_of(mine).find("support", [A]).commit == A
    assert files() == before
    assert origin.git("for-each-ref", "--format=%(refname)").split() == [REF, "refs/heads/main", "refs/tags/theirs"]


def test_a_partial_clone_works(origin, clone):
    origin.git("config", "uploadpack.allowFilter", "true")
    store_of(clone("other")).save(baseline(A))
    store = store_of(clone("partial", "--filter=blob:none"))
    store.save(baseline(B))

    assert store.find("support", [A]).commit == A


@pytest.mark.parametrize(("limit", "value"), [("KEPT", 3), ("KEPT_BYTES", 3.5 * len(baseline(A).model_dump_json()))])
def test_a_look_up_fetches_a_bounded_amount_however_many_pushes_there_were(clone, monkeypatch, limit, value):
    monkeypatch.setattr(git_store, limit, value)
    writer = store_of(clone("writer"))
    for n in range(6):
        writer.save(baseline(str(n) * 40))
    reader = clone("reader", "--depth=1")

    def objects():
        return len(reader.git("cat-file", "--batch-all-objects", "--batch-check").splitlines())

    before = objects()
    assert [bool(store_of(reader).find("support", [str(n) * 40])) for n in range(6)] == [False] * 3 + [True] * 3
    assert objects() - before == len(["commit", "tree"]) + 3


def test_an_unreachable_origin_is_an_error_even_after_a_fetch_that_worked(clone):
    mine = clone("mine")
    store_of(mine).save(baseline(A))
    mine.git("remote", "set-url", "origin", f"{CLOSED_URL}/repo.git")

    with pytest.raises(EvaluationError, match="could not be fetched from origin: git fetch failed"):
        store_of(mine, no_proxy="127.0.0.1").find("support", [A])


def test_origin_is_reached_with_the_repositorys_environment(origin, clone, tmp_path):
    mine = clone("mine")
    mine.git("remote", "set-url", "origin", missing := str(tmp_path / "missing"))
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{origin.root}.insteadOf", "GIT_CONFIG_VALUE_0": missing}

    store_of(mine, **env).save(baseline(A))

    assert store_of(mine, **env).latest("support").commit == A


def test_a_refused_push_names_the_permission(origin, clone):
    origin.write(".git/hooks/pre-receive", "#!/bin/sh\necho read-only token >&2\nexit 1\n").chmod(0o755)

    with pytest.raises(EvaluationError, match=r"(?s)read-only token.*contents: write"):
        store_of(clone("mine")).save(baseline(A))


def test_a_baseline_too_large_for_github_names_the_store_that_takes_it(origin, clone, monkeypatch):
    origin.write(".git/hooks/pre-receive", "#!/bin/sh\necho GH001: Large files detected >&2\nexit 1\n").chmod(0o755)
    monkeypatch.setattr(git_store, "GITHUB_FILE_BYTES", 100)

    with pytest.raises(EvaluationError, match=r"(?s)GH001.*baselines.store.*s3://"):
        store_of(clone("mine")).save(baseline(A))


def test_a_baseline_of_megabytes_which_git_sends_in_chunks_comes_back_over_http(origin, tmp_path):
    large = baseline(A).model_copy(update={"judges": [os.urandom(2_000_000).hex()]})
    with FakeGitHub(tmp_path / "github") as github:
        origin.git("clone", "-q", "--bare", ".", str(tmp_path / "github/shop.git"))
        origin.git("remote", "add", "origin", github.url.replace("//", f"//x:{TOKEN}@") + "/shop.git")

        store_of(origin).save(large)

        assert store_of(origin).latest("support") == large


def test_a_ref_that_holds_something_else_is_left_alone_and_the_fix_works(origin, clone):
    origin.write("notes.txt", "not a baseline")
    origin.git("update-ref", REF, foreign := origin.commit())
    mine = clone("mine")

    with pytest.raises(EvaluationError, match="holds more than baselines") as raised:
        store_of(mine).save(baseline(A))

    assert origin.git("rev-parse", REF) == foreign
    mine.git(*raised.value.fix.split("`")[1].split()[1:])
    assert store_of(mine).latest("support") is None


def test_a_broken_ref_is_an_error_and_never_no_baseline(origin):
    store_of(origin).save(baseline(A))
    origin.write(f".git/{REF}", "")

    with pytest.raises(EvaluationError):
        store_of(origin).latest("support")
