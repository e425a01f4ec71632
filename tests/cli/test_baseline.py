"""Recording, pooling and choosing baselines, and comparing with the base commit."""

import json

import pytest

from tests.helpers.project import statuses


def record(project, *arguments):
    result = project.run("baseline", "record", "--format", "json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def pools(project):
    shown = json.loads(project.run("baseline", "show", "--format", "json").stdout)
    return {name: pool["passed"] for name, pool in shown["scenarios"].items()}


@pytest.mark.heavy
def test_later_runs_add_one_trial_fill_what_is_lacking_and_push_old_ones_out(shop):
    project = shop("a", baselines={"comparison": "last_2_runs", "min_samples": 4})

    costs_and_sizes = [(record(project)["usage"]["agent_runs"], len(pools(project)["a"])) for _ in range(3)]

    assert costs_and_sizes == [(4, 4), (1, 5), (3, 4)]


@pytest.mark.parametrize(
    ("agent", "scenario", "why"),
    [
        ("def run(_): raise KeyError('DB_URL')", {"checks": [{"type": "exact", "value": "ok"}]}, "every trial crashed"),
        ("def run(_): return 'ok'", {"rubric": {"criteria": [{"name": "kind"}]}}, "could not be evaluated"),
    ],
)
@pytest.mark.heavy
def test_a_run_that_says_nothing_of_the_agent_is_refused(project, agent, scenario, why):
    project.suite(agent, [{"input": "x", **scenario}])

    recorded, chosen = project.run("baseline", "record"), project.run("baseline", "set", "last")

    assert (recorded.returncode, why in recorded.stdout) == (3, True)
    assert (chosen.returncode, why in chosen.stderr) == (3, True)
    assert project.run("baseline", "show").returncode == 2


@pytest.mark.heavy
def test_set_makes_a_stored_run_the_baseline_even_from_a_later_commit(shop):
    project = shop()
    project.commit()
    good = project.eval("--set", "num_runs=5")[1]["run_id"]
    project.write("answers.txt", "a=wrong")
    project.commit()
    record(project, "--accept", "as intended")
    assert project.eval()[0] == 0

    assert "a  passed 5 of 5" in project.run("baseline", "set", good).stdout
    assert statuses(project.eval()[1])["a"] == "regressed"
    assert project.run("baseline", "set", good, "--set", "name=other").returncode == 2


@pytest.mark.heavy
def test_setting_a_filtered_run_keeps_the_other_pools(shop):
    project = shop()
    record(project)
    project.eval("--only", "b")
    project.run("baseline", "set", "last")

    assert pools(project) == {"a": [1] * 5, "b": [1], "c": [1] * 5}


def test_uncommitted_changes_never_reach_a_shared_store(shop):
    project = shop(baselines={"store": "git"})
    project.commit()
    project.write("answers.txt", "a=wrong")

    result = project.run("baseline", "record")

    assert (result.returncode, "uncommitted changes" in result.stderr, project.git("for-each-ref", "refs/agentci")) == (
        2,
        True,
        "",
    )


def test_a_crash_that_the_baseline_excuses_is_still_named(project):
    scenarios = [{"scenario_id": name, "input": name, "checks": [{"type": "exact", "value": "ok"}]} for name in "ab"]
    project.suite("def run(request): return {'a': 'ok'}[request['messages'][0]['content']]", scenarios)

    for run in (record(project), project.eval()[1]):
        assert run["verdict"] == "pass"
        assert run["notes"][0].startswith("Known to crash, and so not really tested: b. The first error: KeyError")


@pytest.mark.heavy
def test_a_thin_baseline_is_an_error_and_never_green(shop):
    project = shop()
    project.eval()
    project.run("baseline", "set", "last")
    project.write("answers.txt", "a=wrong")

    code, run = project.eval()

    assert (code, statuses(run)["a"]) == (3, "unscored")
    assert "agentci baseline record" in run["scenarios"][0]["reason"]


def test_a_known_wrong_answer_does_not_excuse_a_crash(shop):
    project = shop("a")
    project.write("answers.txt", "a=wrong")
    record(project)
    (project.root / "answers.txt").unlink()

    code, run = project.eval()

    assert (code, run["scenarios"][0]["reason"][:30]) == (1, "answered 5 of 5 before, 0 of 1")


def test_an_edited_scenario_is_not_compared_with_its_old_self(shop):
    project = shop()
    project.write("answers.txt", "a=wrong")
    record(project)
    scenarios = json.loads((project.root / "scenarios.json").read_text())
    scenarios[0]["checks"][0]["value"] = "fine"
    project.write("scenarios.json", scenarios)

    code, run = project.eval()

    assert (code, statuses(run)["a"], run["scenarios"][0]["baseline"]) == (1, "failed", None)
    assert run["notes"] == ["Not compared with the stored baseline (edited): a."]


@pytest.mark.heavy
def test_the_git_store_serves_a_branch_from_its_nearest_ancestor(shop):
    project = shop(baselines={"store": "git"})
    main = project.commit()
    record(project)
    project.write("answers.txt", "a=wrong")
    project.commit()

    code, run = project.eval()

    assert (code, run["compared_with"]["commit"], run["compared_with"]["commits_behind"]) == (1, main, 1)
    assert project.git("status", "--porcelain") == ""


@pytest.mark.heavy
def test_against_needs_no_baseline_and_lets_a_test_for_a_known_bug_in(shop):
    project = shop("a", "b")
    project.write("answers.txt", "c=wrong")
    project.commit()
    shop("a", "b", "c").write("answers.txt", "a=wrong c=wrong")
    file = project.root / "scenarios.json"
    *old, new = json.loads(file.read_text())
    project.write(file.name, [*old, new | {"known_failing": "a known bug"}])

    code, run = project.eval("--against", "main")

    assert (code, statuses(run)) == (1, {"a": "regressed", "b": "passed", "c": "known_failing"})
    assert run["scenarios"][0]["baseline_output"] == "ok"
    assert project.run("eval", "--against", "no-such-branch").returncode == 2


@pytest.mark.parametrize(("today", "code"), [({"SAYS": "wrong"}, 0), ({"ALL_SAY": "wrong"}, 3)])
@pytest.mark.heavy
def test_a_changed_provider_is_drift_unless_nothing_could_have_shown_a_fall(project, today, code):
    scenarios = [{"scenario_id": name, "input": name, "checks": [{"type": "exact", "value": "ok"}]} for name in "ab"]
    agent = """
        from os import getenv

        def run(question):
            return getenv("ALL_SAY") or (question == "a" and getenv("SAYS")) or "ok"
    """
    project.suite(agent, scenarios)
    project.commit()
    record(project)
    project.write("README", "An innocent change.")
    project.commit()

    found, run = project.eval("--against", "main~1", env=today)

    assert (found, statuses(run)["a"]) == (code, "drifted")


@pytest.mark.heavy
def test_each_judgement_joins_a_pool_once_and_repeats_are_judged_afresh(project, fake_model):
    scenarios = [{"scenario_id": name, "input": name, "rubric": {"criteria": [{"name": "kind"}]}} for name in "abc"]
    project.suite("def run(_): return 'same'", scenarios, judges={"models": ["gpt-4o-mini"]})
    fake_model.replies({"kind": {"explanation": "unlucky", "score": 0.1}}, None)

    code, run = project.eval()
    assert (code, sorted(len(each["trials"]) for each in run["scenarios"])) == (0, [1, 1, 3])
    record(project)
    assert record(project)["usage"]["judge_calls"] == 3

    assert sorted(map(sum, pools(project).values())) == [5, 6, 6]
    assert project.eval()[0] == 0


def test_a_run_whose_baseline_could_not_be_saved_says_so_for_ever_and_can_be_saved_later(shop):
    project = shop("a")
    obstacle = project.write(".agentci/baselines", "")

    failed = project.run("baseline", "record")
    obstacle.unlink()
    report = project.run("report").stdout

    assert failed.returncode == 3 and "Baseline recorded" not in failed.stdout + report
    assert "Baseline not recorded" in report and "The baseline cannot be written" in report
    assert "a  passed 5 of 5" in project.run("baseline", "set", "last").stdout
