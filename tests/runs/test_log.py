import json
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.model.run import RunHeader, ScenarioInfo
from agentci_core.model.trial import ToolCall
from agentci_core.report.formats import FORMATS, render
from agentci_core.runs.log import RunLog, new_run_id, read_run
from agentci_core.support.errors import EvaluationError, InputError
from tests.report.samples import full_run, result, run, trial


def open_log(root, of):
    return RunLog(root, RunHeader(**dict(of)), [ScenarioInfo(**dict(scenario)) for scenario in of.scenarios])


def write_log(root, of):
    with open_log(root, of) as log:
        for scenario in of.scenarios:
            for each in reversed(scenario.trials + scenario.base_trials):
                log.append(each)
        log.close(of)
    return log.path


def test_a_log_reads_back_whole_and_holds_each_trial_once(tmp_path):
    path = write_log(tmp_path, full_run())

    assert read_run(tmp_path, "last") == full_run()
    assert path.read_text().count("PRIVATE PASSAGE") == 1


@pytest.mark.parametrize("arguments", [None, [{}, {"scenario_id": "looks like the next scenario"}]])
def test_a_long_closing_line_reads_back_whole(tmp_path, arguments):
    long = run(*(result(name, baseline_arguments=arguments) for name in "abcdefg"), notes=[',"scenarios":['])

    path = write_log(tmp_path, long)

    assert read_run(tmp_path, "last") == long
    without_trials = long.to_json(exclude={"scenarios": {"__all__": {"trials", "base_trials", "replays"}}})
    assert path.read_bytes().endswith(b'\n{"end":%b}\n' % without_trials)


@pytest.mark.parametrize(
    "saved_as",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: json.dumps(json.loads(text))],
    ids=["as printed", "by a Windows editor", "on one line"],
)
def test_a_json_report_reads_back_whole(tmp_path, saved_as):
    path = tmp_path / "run.json"
    path.write_bytes(saved_as(render(full_run(), "json")).encode())

    assert read_run(tmp_path, str(path)) == full_run()


def test_a_trial_can_be_read_at_once_and_a_later_one_replaces_it(tmp_path):
    with open_log(tmp_path, run(result())) as log:
        log.append(trial(output="screened"))
        assert [t.output for t in read_run(tmp_path, "last").scenarios[0].trials] == ["screened"]
        log.append(trial(output="audited"))
        log.append(trial(output="base", side="base"))

    (scenario,) = read_run(tmp_path, "last").scenarios
    assert [t.output for t in scenario.trials + scenario.base_trials] == ["audited", "base"]


def test_odd_values_in_a_trial_do_not_spoil_the_log(tmp_path):
    odd = trial(output="a\u2028b\x85c\rd\0", tool_calls=[ToolCall(name="t", result=[float("nan"), 10**30])])
    write_log(tmp_path, run(result(trials=[odd])))

    assert read_run(tmp_path, "last").scenarios[0].trials[0].output == odd.output


def test_a_run_killed_in_mid_line_opens_as_an_error_with_its_finished_trials(tmp_path):
    path = write_log(tmp_path, run(result(trials=[trial(output="日本", index=n) for n in range(2)]), verdict="pass"))
    whole = path.read_bytes()
    line_ends = [at for at, byte in enumerate(whole[:-1]) if byte == ord("\n")]

    for end in [at + step for at in (*line_ends, whole.index("日".encode())) for step in (0, 1, 2, 40)]:
        path.write_bytes(whole[:end])
        killed = read_run(tmp_path, str(path))
        assert killed.verdict == "error"
        assert len(killed.scenarios[0].trials) == whole[: end + 1].count(b"\n") - 1
    assert all("has no verdict" in render(killed, format) for format in FORMATS)


def test_runs_at_once_in_one_folder_keep_apart(tmp_path):
    runs = [run(result(f"s{n}"), run_id=new_run_id()) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: write_log(tmp_path, each), runs))

    assert [read_run(tmp_path, each.run_id) for each in runs] == runs


def test_a_run_is_named_by_id_prefix_or_last(tmp_path):
    ids = []
    for _ in range(3):
        ids.append(new_run_id())
        time.sleep(0.002)
    for run_id in reversed(ids):
        write_log(tmp_path, run(result(), run_id=run_id))

    assert read_run(tmp_path, "last").run_id == ids[2]
    assert read_run(tmp_path, ids[0][:-3]).run_id == ids[0]
    with pytest.raises(InputError, match="3 runs start with '2'"):
        read_run(tmp_path, "2")
    with pytest.raises(InputError, match=f"(?s)neither a file nor a run.*{ids[2]}"):
        read_run(tmp_path, "*")


def test_with_no_runs_the_fix_is_to_make_one(tmp_path):
    with pytest.raises(InputError, match="Run `agentci eval` first"):
        read_run(tmp_path, "last")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda log: log.replace(b'"schema_version":1', b'"schema_version":2'), "(?s)schema_version is 2.*Upgrade"),
        (lambda log: b'{\n"schema_version": 7}', "(?s)schema_version is 7.*Upgrade"),
        (lambda log: log.replace(b'{"trial":', b'{"trial"', 1), r"jsonl:2: .*not valid JSON"),
        (lambda log: log.replace(b'"side":"head"', b'"side":"left"'), r"jsonl:2: .*side"),
        (lambda log: log + b"[]\n", r"jsonl:4: .*not a JSON object"),
        (lambda log: log[:40], "not valid JSON"),
        (lambda log: b"", "not valid JSON"),
        (lambda log: log.decode().encode("utf-16"), "UTF-8"),
        (lambda log: b'{"input": "a scenario"}\n{"input": "another"}\n', "AgentCI did not write it"),
        (lambda log: b'{"schema_version": 1}', "run_id: Field required"),
    ],
)
def test_a_newer_damaged_or_foreign_file_is_a_clear_error(tmp_path, damage, message):
    path = write_log(tmp_path, run(result()))
    path.write_bytes(damage(path.read_bytes()))

    with pytest.raises(InputError, match=message):
        read_run(tmp_path, "last")


def test_a_folder_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / ".agentci").write_text("a file in the way")

    with pytest.raises(EvaluationError, match="The run log cannot be written"):
        open_log(tmp_path, run(result()))


def test_running_out_of_space_is_a_clear_error_and_keeps_the_earlier_trials(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(EvaluationError, match="free some disk space"), open_log(tmp_path, run(result())) as log:
        log.append(trial())
        resource.setrlimit(resource.RLIMIT_FSIZE, (log.path.stat().st_size + 10, limits[1]))
        try:
            log.append(trial(index=1))
        finally:
            log.__exit__()  # While there is still no room.
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert len(read_run(tmp_path, "last").scenarios[0].trials) == 1
