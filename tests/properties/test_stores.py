import pytest
from hypothesis import given

from agentci_core.baselines.keys import parse_baseline
from agentci_core.baselines.store import open_store
from agentci_core.model.trial import ToolCall
from agentci_core.redaction import redact_for_sharing
from agentci_core.report.formats import render
from agentci_core.runs.log import new_run_id, parse_run
from agentci_core.storage.documents import Unreadable
from agentci_core.support.git import Repo
from tests.properties.values import data, seeded, texts
from tests.report.samples import baseline, result, run, trial
from tests.runs.test_log import write_log


def run_with(text, value):
    calls = [ToolCall(name=text, arguments=value, result=value)]
    trials = [trial(text, index=index, output=text, tool_calls=calls[:index]) for index in range(2)]
    return run(result(text, trials=trials, input=text), suite=text, verdict="pass", run_id=new_run_id())


@seeded(40)
@given(texts, data)
def test_a_run_reads_back_from_its_log_and_from_its_report(tmp_path, text, value):
    stored = run_with(text, value)

    assert parse_run(write_log(tmp_path, stored).read_bytes()) == stored
    assert parse_run(render(stored, "json").encode()) == stored


def test_a_log_cut_at_any_byte_keeps_its_whole_trials_and_is_never_a_pass(tmp_path):
    log = write_log(tmp_path, run_with("日本\n", None)).read_bytes()
    header = log.index(b"\n")

    for cut in range(header):
        with pytest.raises(Unreadable):
            parse_run(log[:cut])
    for cut in range(header, len(log) - 1):
        opened = parse_run(log[:cut])
        assert (opened.verdict, len(opened.scenarios[0].trials)) == ("error", log.count(b"\n", header + 1, cut + 1))


def test_a_baseline_or_a_report_cut_at_any_byte_is_refused():
    report = render(run_with("日本", None), "json").encode().rstrip()
    for parse, content in ((parse_baseline, baseline("a").to_json()), (parse_run, report)):
        for cut in range(len(content)):
            with pytest.raises(Unreadable):
                parse(content[:cut])


@pytest.mark.parametrize("number", ["NaN", "1e999", '"NaN"'])
def test_a_baseline_whose_score_is_no_number_is_refused(number):
    with pytest.raises(Unreadable):
        parse_baseline(baseline("a").model_dump_json().replace("0.5", number, 1))


@pytest.mark.parametrize("kind", ["local", pytest.param("git", marks=pytest.mark.heavy)])
@seeded(20)
@given(texts, texts)
def test_a_baseline_reads_back_whatever_its_suite_and_scenarios_are_called(project, kind, suite, name):
    project.git("init", "-q")
    store, [pool] = open_store(kind, project.root, Repo(project.root)), baseline("a").scenarios.values()
    answer = redact_for_sharing(name)  # the git store masks answers, and no name
    saved = baseline("a" * 40, suite, scenarios={name: pool.model_copy(update={"answer": answer})})

    store.save(saved)

    assert store.find(suite, ["a" * 40]) == store.latest(suite) == saved
