import csv
import io
import json
from itertools import count

import pytest

from agentci_core.model.scenario import Rubric
from agentci_core.scoring.calibration.calibrate import halves
from agentci_core.suite.labels import read_examples, read_items
from agentci_core.support.errors import InputError
from tests.helpers.parts import outside_data
from tests.scoring.judges.helpers import DOWN, ECHO, grade, rubric, votes

pytestmark = pytest.mark.heavy


def labelled(number, good, **fields):
    output = f"{'Good' if good else 'Bad'} answer {number}"
    return {"input": f"Question {number}", "output": output, "label": "pass" if good else "fail"} | fields


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def calibrate(project, rows, *arguments, code=0):
    project.write("labels.jsonl", lines(rows))
    result = project.run("calibrate", "labels.jsonl", "--format", "json", *arguments)
    assert result.returncode == code, result.stderr
    return json.loads(result.stdout)


def by_judges(report):
    return {"+".join(candidate["judges"]): candidate for candidate in report["candidates"]}


EIGHT = [labelled(number, number < 4, tool_calls=[{"name": "look_up"}], retrieved=["Policy"]) for number in range(8)]


def test_recorded_ratings_give_agreement_and_kappa_without_a_call(project, fake_model):
    cells = [(True, 9)] * 20 + [(True, 2)] * 5 + [(False, 9)] * 10 + [(False, 2)] * 15
    rows = [
        labelled(
            n,
            good,
            judge_ratings={
                "loose": rating,
                "harsh": 7 if good else 3,
                "mute": None,
                "terse": "pass" if rating == 9 else False,
            },
        )
        for n, (good, rating) in enumerate(cells)
    ]

    report = calibrate(project, rows, "--scale", "10")

    loose = by_judges(report)["loose"]["overall"]
    assert (loose["agreement"], loose["kappa"], loose["false_passes"]) == (0.7, 0.4, 0.4)
    assert loose["interval"] == pytest.approx([0.5625, 0.8090], abs=1e-4)
    assert by_judges(report)["terse"]["overall"] == loose
    assert by_judges(report)["mute"]["overall"]["no_verdict"] == 1
    keep = report["keep"]
    assert (keep["judges"], keep["threshold"], keep["overall"]["agreement"]) == (["harsh"], 0.55, 0.5)
    assert (keep["held_out"]["agreement"], keep["held_out"]["examples"]) == (1, 25)
    assert fake_model.requests == []


def test_a_panel_is_kept_when_its_judges_err_in_different_places(project):
    rows = [
        labelled(n, n % 2 == 0, judge_ratings={j: float((n % 2 == 0) != (n % 3 == i)) for i, j in enumerate("abc")})
        for n in range(30)
    ]
    project.write("labels.jsonl", lines(rows))

    output = project.run("calibrate", "labels.jsonl").stdout

    assert "Keep a + b + c, with a threshold of 0.55." in output
    assert output.splitlines()[3].split()[5:7] == ["100.0%", "1.00"]


def test_the_choice_never_sees_the_half_that_it_is_reported_on(project):
    rows = [labelled(n, n % 2 == 0) for n in range(20)]
    path = project.write("labels.jsonl", lines(rows))
    first, _ = halves(read_items(path, dict, rubric=Rubric(**rubric()), min_score=0.85, scale=1))
    seen = {item.example.input for item in first}
    for n, row in enumerate(rows):
        row["judge_ratings"] = {"lucky": float((n % 2 == 0) == (row["input"] in seen))}
    project.write("labels.jsonl", lines(reversed(rows)))

    output = project.run("calibrate", "labels.jsonl").stdout

    assert "Chosen on 10 examples (100.0% agreement). On the other 10: 0.0%" in output
    assert "no better than chance" in output


def test_judge_repeatability_is_measured_on_fixed_outputs_apart_from_agent_noise(project, fake_model):
    turns = {}

    def script(request):
        if request.model == "gpt-4o":
            return grade(request, 0.9 if "Good" in request.text else 0.1)
        return grade(request, (0.88, 0.11)[next(turns.setdefault(request.text, count())) % 2])

    fake_model.script = script
    flags = ("--judge", "gpt-4o-mini", "--judge", "gpt-4o", "--criterion", "Is it kind?")

    report = calibrate(project, EIGHT, *flags)

    steady, fickle = (by_judges(report)[name] for name in ("gpt-4o", "gpt-4o-mini"))
    assert report["keep"] == steady
    assert (steady["repeatability"], steady["noise"]) == (1, 0)
    assert (fickle["repeatability"], fickle["noise"]) == (0, pytest.approx(0.77 / 2**0.5, abs=1e-6))
    assert steady["cost_usd"] > 10 * fickle["cost_usd"] > 0
    assert report["usage"]["judge_calls"] == 32
    assert all(text in fake_model.requests[0].text for text in ("Is it kind?", "look_up", "Policy"))
    assert calibrate(project, EIGHT, *flags)["usage"]["judge_calls"] == 0
    assert calibrate(project, EIGHT, *flags, "--no-cache", "--repeats", "1")["usage"]["judge_calls"] == 16


def test_labels_may_name_the_suites_scenarios_and_pairs_are_scored_one_by_one(project, fake_model):
    scenarios = [{"scenario_id": f"s{n}", "input": f"Question {n}", "rubric": rubric("policy")} for n in range(4)]
    project.suite(ECHO, scenarios, judges={"models": ["gpt-4o"]})
    fake_model.script = lambda request: grade(request, 0.3 if "Good" in request.text else 0.2)
    order = ("Good", "Bad")
    rows = [
        {"scenario_id": f"s{n}", "output_1": order[n % 2], "output_2": order[1 - n % 2], "human_label": 1 + n % 2}
        for n in range(4)
    ]

    report = calibrate(project, rows)

    assert (report["kind"], report["keep"]["overall"]["agreement"], report["keep"]["threshold"]) == ("pairs", 1, None)
    assert all("Question" in r.text and list(r.schema["properties"]) == ["policy"] for r in fake_model.requests)


def test_a_judge_that_is_down_is_no_success(project, fake_model):
    fake_model.script = votes(a=DOWN, b=1)
    report = calibrate(project, EIGHT, "--judge", "openai/a", "--judge", "openai/b", code=3)
    assert by_judges(report)["openai/a"]["overall"]["no_verdict"] == 1
    assert report["notes"][0].startswith("openai/a missed at least one verdict")


def test_a_spreadsheet_reads_like_json_lines(project):
    rows = [labelled(n, n < 4, judge_ratings={"gpt-4.1": [n / 10, 0.5]}) for n in range(8)]
    table = io.StringIO()
    csv.writer(table, delimiter=";").writerows(
        [["Labels of May"], ["Input", "Output", "Human Label", "judge_ratings.gpt-4.1", "Who"]]
        + [[r["input"], r["output"], r["label"].upper(), json.dumps(r["judge_ratings"]["gpt-4.1"]), "x"] for r in rows]
    )
    project.write("labels.csv", table.getvalue().encode("utf-8-sig"))
    assert json.loads(project.run("calibrate", "labels.csv", "--format", "json").stdout) == calibrate(project, rows)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*EIGHT, labelled(8, True, label="meh")], 'labels.jsonl:9: `label` cannot be "meh"'),
        ([labelled(0, True, judge_ratings={"a": 7})], "labels.jsonl:1: The rating 7 is not between 0 and 1."),
        ([*EIGHT, {"input": "?", "output_1": "", "output_2": "", "label": 1}], "Pairs and single outputs are mixed"),
        ([{"output": "Hi", "label": True}], "labels.jsonl:1: This example has no input"),
        (EIGHT[:4], "too few labels"),
        ([], "too few labels"),
    ],
)
def test_bad_labels_are_refused_before_any_call(project, fake_model, rows, message):
    project.write("labels.jsonl", lines(rows))
    result = project.run("calibrate", "labels.jsonl")
    assert (result.returncode, fake_model.requests) == (2, [])
    assert message in result.stderr


def test_on_llmbar_the_best_judge_is_chosen_and_beats_every_panel_on_the_other_half(project):
    report = json.loads(project.run("calibrate", outside_data("judged/llmbar.jsonl"), "--format", "json").stdout)
    assert report["keep"]["judges"] == ["GPT-4"]
    assert report["keep"] == max(report["candidates"], key=lambda candidate: candidate["held_out"]["agreement"])


def test_labels_take_the_usual_names_and_refuse_a_misspelt_field(project):
    row = {"Question": "Capital?", "output": "Cusco", "label": "fail", "Ground truth": "Lima", "Rater": "Ann"}
    [(example, _)] = read_examples(project.write("labels.csv", f"{','.join(row)}\n{','.join(row.values())}"))
    assert (example.input, example.expected) == ("Capital?", "Lima")

    with pytest.raises(InputError, match="Did you mean `rubric`"):
        read_examples(project.write("labels.json", [row | {"rubirc": "Is right"}]))
