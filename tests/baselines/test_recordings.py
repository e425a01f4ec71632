"""How every store keeps a baseline's recordings."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.baselines import git_store, replay_file
from agentci_core.baselines.git_store import GitStore
from agentci_core.baselines.s3_store import S3Store
from agentci_core.baselines.store import open_store
from agentci_core.model.replay import ReplayIndex
from agentci_core.storage.app_client import AppClient, AppError
from agentci_core.support.git import Repo
from tests.baselines.test_s3_through_the_command import documented_policy
from tests.helpers.oidc import PULL_REQUEST
from tests.helpers.project import Project
from tests.report.samples import baseline

A, B = "a" * 40, "b" * 40
FILE = b"\x00\xff\r\n\r sk-proj-" + b"x" * 48 + b"\n"
"""What a pipe in text mode, or the masking of secrets, would change."""


def digest(content):
    return hashlib.sha256(content).hexdigest()


def naming(content, commit=A):
    return baseline(commit, replay=ReplayIndex(digest=digest(content), size=len(content), replayable=1))


def save(store, content, commit=A):
    assert store.save(naming(content, commit), content) == []


def read(store, commit=A):
    return replay_file.read(store.find("support", [commit]), store.recordings)


def has(store, content):
    return store.recordings("support", digest(content)) is not None


def damage(store, content):
    put = store.put_recordings if isinstance(store, S3Store) else store._put_recordings
    put("support", digest(content), b"damaged")


def test_they_come_back_byte_for_byte_and_stay_for_a_baseline_that_is_saved_without_them(store):
    save(store, FILE)
    store.save(naming(FILE, B))
    store.save(baseline(A))

    assert (read(store, B), read(store, A)) == (FILE, None)


def test_only_the_newest_few_are_kept_and_one_that_was_replaced_goes_at_once(store, monkeypatch):
    monkeypatch.setattr(replay_file, "KEPT_FILES", 2)
    for content, commit in [(b"old", "1"), (b"shared", "2"), (b"shared", "3"), (b"replaced", "4"), (b"new", "4")]:
        save(store, content, commit)

    assert [read(store, commit) for commit in "1234"] == [None, b"shared", b"shared", b"new"]
    assert not has(store, b"replaced")


def test_a_damaged_file_counts_as_missing_until_the_next_save_mends_it(stores):
    store, unchecked = stores
    save(store, FILE)
    damage(unchecked, FILE)
    assert read(store) is None

    save(store, FILE, B)
    assert read(store) == FILE


def test_a_file_that_no_baseline_names_is_left_for_an_hour_since_its_save_may_be_under_way(stores, monkeypatch):
    store, unchecked = stores
    damage(unchecked, b"stray")
    save(store, FILE)
    assert has(unchecked, b"stray")

    monkeypatch.setattr(replay_file, "_ABANDONED_S", -5)
    save(store, FILE, B)
    assert (has(unchecked, b"stray"), read(store)) == (False, FILE)


def test_saves_at_the_same_time_keep_each_others_files(store):
    commits = ["1", "2", "3"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda commit: save(store, commit.encode(), commit), commits))

    assert [read(store, commit) for commit in commits] == [b"1", b"2", b"3"]


def test_a_file_over_the_limit_is_neither_read_nor_stored_and_the_baseline_says_so(stores, monkeypatch):
    store, unchecked = stores
    save(store, FILE)
    monkeypatch.setattr(replay_file, "MAX_BYTES", len(FILE) - 1)

    assert not has(unchecked, FILE)
    [note] = store.save(naming(FILE, B), FILE)
    assert "saved without its recordings" in note
    assert store.find("support", [B]).replay == ReplayIndex(misses={replay_file.NOT_STORED: ["refund"]})


def test_a_digest_that_is_a_path_is_never_followed():
    assert replay_file.read(baseline(A, replay=ReplayIndex(digest="../latest")), pytest.fail) is None


class TestGit:
    @pytest.fixture
    def origin(self, project):
        project.commit()
        return project

    @pytest.fixture
    def clone(self, origin, tmp_path):
        def make(name):
            origin.git("clone", "-q", "--depth=1", origin.root.as_uri(), str(tmp_path / name))
            return GitStore(Repo(tmp_path / name))

        return make

    def test_a_lookup_fetches_no_recordings_and_a_read_only_the_one_file(self, clone, tmp_path):
        def fetched():
            sizes = Project(tmp_path / "reader").git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
            return {int(size) for size in sizes.split()} & {5001, 5002}

        writer, reader = clone("writer"), clone("reader")
        save(writer, b"a" * 5001, A)
        save(writer, b"b" * 5002, B)

        reader.latest("support")
        assert fetched() == set()
        assert (read(reader, B), fetched()) == (b"b" * 5002, {5002})

    def test_an_unchanged_file_is_not_pushed_again(self, origin, clone):
        save(clone("first"), FILE)
        origin.write(".git/hooks/pre-receive", "#!/bin/sh\n! grep -q /recordings/\n").chmod(0o755)

        save(second := clone("second"), FILE, B)
        assert read(second, B) == FILE

    def test_the_baseline_is_saved_even_if_origin_refuses_the_file(self, origin, clone):
        origin.write(".git/hooks/pre-receive", "#!/bin/sh\n! grep -q /recordings/\n").chmod(0o755)

        [note] = (store := clone("writer")).save(naming(FILE), FILE)
        assert "hook declined" in note
        assert store.latest("support").replay.digest is None

    def test_baselines_and_recordings_together_stay_within_the_bound(self, origin, monkeypatch):
        monkeypatch.setattr(git_store, "KEPT_BYTES", 50_000)
        store, commits = GitStore(Repo(origin.root)), "1234"
        for commit in commits:
            save(store, commit.encode() * 20_000, commit)

        objects = origin.git("rev-list", "--objects", "--no-object-names", "--glob=refs/agentci/").split()
        assert 40_000 < sum(int(origin.git("cat-file", "-s", name)) for name in objects) < 50_000
        assert [read(store, commit) is not None for commit in commits] == [False, False, True, True]

    def test_an_origin_that_has_gone_is_no_error(self, origin, clone):
        save(store := clone("writer"), FILE)
        origin.root.rename(origin.root.with_name("gone"))

        assert replay_file.read(naming(FILE), store.recordings) is None


@pytest.mark.heavy
class TestBucket:
    def as_role(self, minio, address, monkeypatch, without):
        with monkeypatch.context() as patch:
            for name, value in minio.role(documented_policy(address, without=without)).items():
                patch.setenv(name, value)
            store = open_store(address, None, None)
            store.latest("support")  # connects
        return store

    def test_the_documented_policy_lets_files_be_removed_and_the_older_one_gives_a_note(
        self, minio, address, monkeypatch
    ):
        older, today = (self.as_role(minio, address, monkeypatch, without) for without in (["RemoveRecordings"], []))
        save(today, b"first")
        save(today, b"second")
        assert not has(today, b"first")

        [note] = older.save(naming(b"third"), b"third")
        assert "s3:DeleteObject" in note
        assert read(older) == b"third"

    def test_the_app_takes_the_largest_file_once_and_never_in_a_requests_body(self, api, monkeypatch):
        store, _ = api.become()
        bodies, call = [], AppClient.call

        def measured(client, method, path, body=None, **options):
            bodies.append(len(body) if isinstance(body, bytes) else 0)
            return call(client, method, path, body, **options)

        monkeypatch.setattr(AppClient, "call", measured)
        largest = random.randbytes(replay_file.MAX_BYTES)
        save(store, largest, A)
        save(store, largest, B)

        assert max(bodies) < 10_000
        assert len(api.bucket.keys("uploads/")) == 1
        assert read(api.become(**PULL_REQUEST)[0], B) == largest

    @pytest.mark.parametrize(
        ("claims", "name", "status"),
        [(PULL_REQUEST, digest(FILE), 403), ({}, "0" * 64, 400), ({}, "../index.json", 400)],
    )
    def test_the_app_takes_only_a_baseline_runs_file_under_its_own_digest(self, api, claims, name, status):
        api.become(**claims)

        with pytest.raises(AppError) as raised:
            AppClient(api.url).send("POST", "/api/v1/recordings", FILE, params={"suite": "support", "digest": name})
        assert (raised.value.status, api.bucket.keys()) == (status, [])

    def test_an_app_of_the_older_release_keeps_the_baseline_and_is_named(self, minio, issuer, monkeypatch):
        from tests.helpers import baseline_api

        routes = baseline_api.routes
        monkeypatch.setattr(baseline_api, "routes", lambda *a: [r for r in routes(*a) if "recordings" not in r.path])
        with baseline_api.BaselineApi(minio.new_bucket(), issuer, monkeypatch) as api:
            store, _ = api.become()
            [note] = store.save(naming(FILE), FILE)

            assert "Deploy a newer App" in note
            assert store.latest("support").replay.misses == {replay_file.NOT_STORED: ["refund"]}
            assert replay_file.read(naming(FILE), store.recordings) is None
