"""The contract of the stores that keep runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.baselines.store import open_remote_store
from agentci_core.runs.remote import open_remote_runs, read_remote_run
from agentci_core.storage.bucket import Bucket
from agentci_core.support.errors import EvaluationError, InputError
from tests.runs.logs import RUN_ID, lines

pytestmark = pytest.mark.heavy


@pytest.fixture(params=["s3", "app"])
def runs(request):
    if request.param == "app":
        return request.getfixturevalue("api").become()[1]
    return open_remote_runs(request.getfixturevalue("address"))


def test_a_run_is_listed_and_followed_as_it_goes(runs):
    header, trial, end = lines(pull_request=7)
    runs.append(RUN_ID, 0, header)
    assert [(summary.run_id, summary.pull_request, summary.verdict) for summary in runs.summaries(5)] == [
        (RUN_ID, 7, None)
    ]
    assert runs.log(RUN_ID, len(header)) == b""

    runs.append(RUN_ID, len(header), trial)
    assert runs.log(RUN_ID, len(header)) == trial
    going = read_remote_run(runs, RUN_ID, "the store")
    assert (going.verdict, len(going.scenarios[0].trials)) == ("error", 1)

    runs.append(RUN_ID, len(header + trial), end)
    assert runs.summaries(5)[0].verdict == read_remote_run(runs, RUN_ID[:10], "the store").verdict == "fail"


def test_a_finished_run_cannot_be_changed_but_its_upload_can_be_repeated(runs):
    log, passing = b"".join(lines()), lines(verdict="pass")
    runs.append(RUN_ID, 0, log)
    runs.append(RUN_ID, 0, log)
    with pytest.raises(EvaluationError, match="already kept"):
        runs.append(RUN_ID, 0, b"".join(passing))
    runs.append(RUN_ID, len(log), passing[2])

    assert runs.summaries(5)[0].verdict == read_remote_run(runs, RUN_ID, "the store").verdict == "fail"


def test_eight_racing_runs_are_all_listed_newest_first_in_pages(runs):
    ids = [f"2027{n % 2 + 1:02}01-12000{n}-000aaaaaa" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run_id: runs.append(run_id, 0, b"".join(lines(run_id))), ids))

    first = runs.summaries(5)
    assert [summary.run_id for summary in first + runs.summaries(5, first[-1].run_id)] == sorted(ids, reverse=True)
    with pytest.raises(InputError, match="Several runs"):
        read_remote_run(runs, "2027", "the store")
    for unknown in ("2026", RUN_ID.replace("a", "b")):
        with pytest.raises(InputError, match=f"(?s)neither a file nor a run.*{max(ids)}"):
            read_remote_run(runs, unknown, "the store")


def test_a_missing_part_is_an_error(runs):
    header, trial, end = lines()
    runs.append(RUN_ID, 0, header)
    runs.append(RUN_ID, len(header + trial), end)

    with pytest.raises(EvaluationError, match=f"lacks the part at byte {len(header)}"):
        read_remote_run(runs, RUN_ID, "the store")


def test_a_damaged_list_of_runs_is_an_error_and_leaves_baselines_and_logs_readable(address):
    baselines, runs = open_remote_store(address), open_remote_runs(address)
    runs.append(RUN_ID, 0, b"".join(lines()))
    Bucket.at(address).update("runs/index/202701.json", lambda _: b"[]")

    with pytest.raises(EvaluationError, match=r"202701\.json: This index cannot be read"):
        runs.summaries(5)
    assert (baselines.latest("support"), read_remote_run(runs, RUN_ID, address).verdict) == (None, "fail")
