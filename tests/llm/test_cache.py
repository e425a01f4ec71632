import json
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from random import Random
from threading import Timer

import pytest

from agentci_core.llm.cache import MAX_BYTES, Cache, _checksum, key_of
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from agentci_core.support import sqlite_cache
from tests.helpers.fake_model import KEY, Reply
from tests.llm.helpers import SCHEMA, ask, ask_once, conversation, judged_suite, opened, ref

WRITER = """
import itertools, pathlib, sys, time
from agentci_core.llm.cache import Cache, key_of
cache = Cache(pathlib.Path(sys.argv[1]), sys.exit)
for n in itertools.count():
    cache.put(key_of(sys.argv[2], n), [sys.argv[2]] * 2000)
    print("written", flush=True)
    time.sleep(0.0005)
"""
SMALL = 200_000


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def reply(number):
    return {"score": number, "reason": "It is kind. " * 50}


def run(folder, numbers, note=pytest.fail, **options):
    """Uses the cache as one run does, and gives the numbers that were hits."""
    hits = []
    with closing(Cache(folder, note, **options)) as cache:
        for number in numbers:
            if cache.get(key_of(number)) == reply(number):
                hits.append(number)
            else:
                cache.put(key_of(number), reply(number))
        cache.tidy()
    return hits


def test_a_rerun_makes_no_judge_call_and_says_how_many_hits_it_had(project, fake_model):
    judged_suite(project, 3)

    first, second = (project.eval()[1]["usage"] for _ in range(2))

    assert (first["judge_calls"], first["cache_hits"]) == (3, 0)
    assert (second["judge_calls"], second["cache_hits"], second["cost_usd"]) == (0, 3, 0)
    assert len(fake_model.requests) == 3


@pytest.mark.heavy
def test_no_cache_neither_writes_nor_reads(project, fake_model):
    judged_suite(project, 1)

    calls = [project.eval(*flags)[1]["usage"]["judge_calls"] for flags in (["--no-cache"], [], ["--no-cache"], [])]

    assert calls == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Grade that."},
        {"model": "gpt-4o"},
        {"temperature": 0.2},
        {"cache_key": "trial 1"},
        {"cache_key": None},
        {"schema": SCHEMA | {"properties": dict(reversed(SCHEMA["properties"].items()))}},
        "endpoint",
    ],
)
async def test_the_key_is_the_whole_request(fake_model, tmp_path, change):
    if change == "endpoint":
        change = {"model": {"model": "gpt-4o-mini", "base_url": f"{fake_model.url}/elsewhere"}}
    fake_model.replies({"score": 1}, {"score": 2})
    same = {"cache": tmp_path, "cache_key": "trial 0"}

    assert [await ask_once(**same), await ask_once(**same | change), await ask_once(**same)] == [1, 2, 1]


async def test_an_agents_output_is_never_cached(fake_model, tmp_path):
    async with opened(cache=tmp_path) as models:
        for _ in range(2):
            await models.complete(ref("gpt-4o-mini"), conversation(), temperature=0, role="agent")

    assert (len(fake_model.requests), files(tmp_path)) == (2, [])


@pytest.mark.parametrize("reply", [Reply(status=400), Reply(json={"score": 99}), Reply(text="{", finish="length")])
async def test_an_error_is_never_cached(fake_model, tmp_path, reply):
    fake_model.replies(reply)

    with pytest.raises(ModelError):
        await ask_once(cache=tmp_path, cache_key="k")
    with closing(sqlite3.connect(*files(tmp_path))) as file:
        assert file.execute("SELECT * FROM replies").fetchall() == []


async def test_the_cache_holds_no_key_and_no_prompt(fake_model, tmp_path):
    fake_model.replies({"reason": f"Your key is {KEY}.", "score": 3})

    await ask_once(text="A private matter.", cache=tmp_path, cache_key="k")

    [stored] = (path.read_text("latin-1") for path in files(tmp_path))
    assert "Your key is [redacted]" in stored
    assert "private" not in stored


async def test_embeddings_are_cached_text_by_text(fake_model, tmp_path):
    async with opened(ledger := Ledger(None), cache=tmp_path) as models:
        model = ref("text-embedding-3-small")
        first = await models.embed(model, ["a", "b"])
        assert (await models.embed(model, ["c", "b"]))[1] == first[1]
        assert await models.embed(model, ["a", "b"]) == first

    assert [request.texts for request in fake_model.requests] == [["a", "b"], ["c"]]
    assert ledger.usage().cache_hits == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"score": 1}', b'"score": 7}'),
        lambda data: data.replace(b"checksum", b"checksun"),
        lambda data: data.replace(b"CREATE", b"CR\xffATE"),
        lambda data: b"\xff" * 200,
    ],
    ids=["emptied", "cut", "score", "column", "schema", "garbage"],
)
async def test_a_damaged_cache_is_a_miss_and_is_mended(fake_model, tmp_path, damage):
    fake_model.replies({"score": 1}, {"score": 2}, {"score": 3})
    await ask_once(cache=tmp_path, cache_key="k")
    [path] = files(tmp_path)
    path.write_bytes(damage(path.read_bytes()))

    assert [await ask_once(cache=tmp_path, cache_key="k") for _ in range(2)] == [2, 2]


def test_bytes_changed_at_random_never_give_another_reply(tmp_path):
    run(tmp_path, range(40))
    [path] = files(tmp_path)
    whole, random = path.read_bytes(), Random(0)

    for _ in range(150):
        data = bytearray(whole)
        for _ in range(random.choice([1, 10, 100])):
            data[random.choice([random.randrange(len(data)), random.randrange(4096)])] = random.randrange(256)
        path.write_bytes(data)
        with closing(Cache(tmp_path, lambda _: None, max_bytes=len(data) - 1)) as cache:
            assert all(cache.get(key_of(n)) in (None, reply(n)) for n in range(40))
            cache.put(key_of(0), reply(0))
            cache.tidy()


def test_a_reply_under_another_key_is_a_miss(tmp_path):
    run(tmp_path, [0])
    [path] = files(tmp_path)
    path.write_bytes(path.read_bytes().replace(key_of(0), key_of(1)))

    assert run(tmp_path, [1]) == []


@pytest.mark.parametrize("stored", [b"{", b"[" * 100_000], ids=["cut", "deep"])
def test_a_reply_that_passes_its_checksum_and_cannot_be_parsed_is_a_miss(tmp_path, stored):
    run(tmp_path, [0])
    with closing(sqlite3.connect(*files(tmp_path))) as file, file:
        file.execute("UPDATE replies SET reply = ?, checksum = ?", (stored, _checksum(key_of(0), stored)))

    assert [run(tmp_path, [0]) for _ in range(2)] == [[], [0]]


def test_a_cache_that_is_deleted_in_mid_run_keeps_what_comes_after(tmp_path):
    with closing(Cache(tmp_path / "cache", pytest.fail)) as cache:
        cache.put(key_of(0), reply(0))
        shutil.rmtree(tmp_path / "cache")
        cache.put(key_of(1), reply(1))

    assert run(tmp_path / "cache", [0, 1]) == [1]


def test_a_suspended_run_that_holds_the_lock_is_waited_for_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_cache, "_PATIENCE_S", 0.2)
    run(tmp_path, [0])
    with closing(sqlite3.connect(*files(tmp_path), check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        (wakes := Timer(30, other.rollback)).start()  # only a run that waits each time sees this

        hits = run(tmp_path, reversed(range(500)), note=(notes := set()).add)
        wakes.cancel()

    assert hits == []
    assert notes == {"The cache could not be written (database is locked), so the next run pays for these calls again."}
    assert run(tmp_path, [0]) == [0]


async def test_a_cache_that_cannot_be_written_costs_one_note(fake_model, tmp_path):
    (tmp_path / "in the way").touch()

    async with opened(ledger := Ledger(None), cache=tmp_path / "in the way") as models:
        assert [await ask(models, cache_key=str(n)) for n in range(2)] == [10, 10]

    [note] = ledger.notes
    assert "The cache could not be written" in note


def test_a_write_that_runs_out_of_space_loses_nothing_else(tmp_path):
    run(tmp_path, [0])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        hits = run(tmp_path, [1, 0], note=(notes := []).append)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert (hits, len(notes), run(tmp_path, [0, 1])) == ([0], 1, [0])


def test_writers_that_race_and_are_killed_lose_nothing_that_they_had_written(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = {word: subprocess.Popen([*command, word], stdout=subprocess.PIPE, bufsize=0) for word in ("a", "b")}
    try:
        assert all(writer.stdout.readline() for writer in writers.values() for _ in range(50))
    finally:
        for writer in writers.values():
            writer.kill()
    written = {word: 50 + len(writer.communicate()[0].split()) for word, writer in writers.items()}
    assert [writer.returncode for writer in writers.values()] == [-9, -9]

    with closing(Cache(tmp_path, pytest.fail)) as cache:
        assert all(cache.get(key_of(word, n)) == [word] * 2000 for word in written for n in range(written[word]))


def test_a_reply_takes_little_more_room_than_its_text(tmp_path):
    """So 256 MiB hold a run of 100,000 scenarios, and of three judges."""
    run(tmp_path, range(2000), max_bytes=MAX_BYTES // 150)

    assert len(run(tmp_path, range(2000), max_bytes=MAX_BYTES // 150)) == 2000


def test_the_cache_is_bounded_and_keeps_what_is_in_use(tmp_path):
    (tmp_path / "not ours").touch()
    run(tmp_path, range(10))

    for start in range(100, 1100, 100):
        assert run(tmp_path, [*range(start, start + 100), *range(10)], max_bytes=SMALL) == [*range(10)]
        assert sum(path.stat().st_size for path in files(tmp_path)) <= SMALL

    assert run(tmp_path, [100, 1099]) == [1099]
    assert (tmp_path / "not ours").exists()


@pytest.mark.parametrize("order", [list, reversed])
def test_a_run_that_outgrows_the_cache_keeps_most_of_what_fits_and_says_so(tmp_path, order):
    fitting = SMALL // len(json.dumps(reply(0)))
    run(tmp_path, range(fitting * 2), max_bytes=SMALL, note=(notes := []).append)
    assert "outgrew the cache" in notes[0]

    for _ in range(3):
        assert len(run(tmp_path, order(range(fitting * 2)), max_bytes=SMALL, note=notes.append)) > fitting / 2
        assert sum(path.stat().st_size for path in files(tmp_path)) <= SMALL


async def test_a_run_that_ends_trims_the_cache(fake_model, tmp_path, monkeypatch):
    run(tmp_path, range(1000))
    monkeypatch.setattr("agentci_core.llm.cache.Cache", partial(Cache, max_bytes=SMALL))

    await ask_once(cache=tmp_path, cache_key="k")
    await ask_once(cache=tmp_path, cache_key="k")

    assert sum(path.stat().st_size for path in files(tmp_path)) <= SMALL
    assert len(fake_model.requests) == 1
