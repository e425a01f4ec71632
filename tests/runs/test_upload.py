"""Copying a log that grows, to a store that may fail."""

import threading
from queue import Queue

import pytest

from agentci_core.runs import upload
from agentci_core.runs.upload import Upload
from agentci_core.support.errors import EvaluationError


class Store:
    """Each append is noted, and then does the next of `steps`."""

    def __init__(self, *steps):
        self.steps, self.appended = list(steps), Queue()

    def append(self, run_id, offset, content):
        self.appended.put((offset, content))
        if self.steps:
            self.steps.pop(0)()


def refuse():
    raise EvaluationError("It refused.")


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "run.jsonl").write_bytes(b"first\nsec")
    return path


async def test_whole_lines_are_sent_in_bounded_parts_and_a_failed_part_is_sent_again_unchanged(log, monkeypatch):
    monkeypatch.setattr(upload, "PART_BYTES", 10)
    store = Store(refuse)
    with Upload(store, log) as copying:
        assert store.appended.get(timeout=60) == (0, b"first\n")
        with log.open("ab") as file:
            file.write(b"ond\nthird\nfourth\n")

        assert await copying.finish() == []
    assert list(store.appended.queue) == [(0, b"first\n"), (6, b"second\nthird\n"), (19, b"fourth\n")]


async def test_a_store_that_refuses_gives_one_note(log):
    with Upload(Store(*[refuse] * 100), log) as copying:
        [note] = await copying.finish()

    assert note == "This run is not kept in the store, which does not affect the verdict. It refused."


async def test_a_store_that_hangs_is_left_behind(log):
    released = threading.Event()
    with Upload(Store(released.wait), log, patience_s=0.05) as copying:
        [note] = await copying.finish()
    released.set()

    assert "did not answer in time" in note


def test_a_stopped_run_sends_what_it_has(log):
    store = Store()
    with Upload(store, log):
        store.appended.get(timeout=60)
        log.write_bytes(b"first\nsecond\n")

    assert store.appended.get(timeout=60) == (6, b"second\n")
