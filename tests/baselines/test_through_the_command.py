"""The stores and reports, as a user meets them."""

import os
import shlex
import subprocess

import pytest

from tests.helpers.project import AGENTCI, Project, statuses

AGENT = """
    import os, time

    def run(request):
        while request["messages"][-1]["content"] == "wait" and not os.path.exists("go"):
            time.sleep(0.02)
        call = {"name": "lookup_order", "result": "PRIVATE RESULT"}
        answer = os.environ.get("ANSWER", "Your refund is on its way.")
        return {"response": answer, "tool_calls": [call], "retrieved": ["PRIVATE PASSAGE"]}
"""


def scenario(scenario_id, question="It broke."):
    return {"scenario_id": scenario_id, "input": question, "checks": [{"type": "contains", "value": "refund"}]}


@pytest.mark.heavy
def test_a_baseline_recorded_in_one_clone_gates_another_and_the_printed_command_reproduces(project, tmp_path):
    project.suite(AGENT, [scenario("it's [broken]"), scenario("other")], baselines={"store": "git"})
    recorded = project.commit()
    assert project.run("baseline", "record").returncode == 0
    project.commit()
    project.git("clone", "-q", project.root.as_uri(), str(tmp_path / "clone"))
    clone, broken = Project(tmp_path / "clone"), {"ANSWER": "All sales are final."}

    report = clone.run("eval", env=broken).stdout

    assert f"baseline of {recorded[:7]} (the nearest ancestor that has a baseline, 1 commit behind" in report
    assert "Your refund is on its way." in report
    command = next(line for line in report.splitlines() if "Reproduce" in line and "broken" in line)
    code, again = clone.eval(*shlex.split(command)[3:], env=broken)
    assert (code, statuses(again)) == (1, {"it's [broken]": "regressed"})
    stored = project.git("grep", "-h", "", project.git("for-each-ref", "--format=%(refname)", "refs/agentci"))
    assert "lookup_order" in stored
    assert "PRIVATE" not in stored


@pytest.mark.heavy
def test_a_baseline_says_when_it_was_recorded_with_uncommitted_changes(project):
    project.suite(AGENT, [scenario("old")])
    commit = project.commit()
    project.write("scenarios.json", [scenario("refund")])
    project.run("baseline", "record")

    shown = project.run("baseline", "show").stdout

    assert "refund  passed 5 of 5, score 1.00" in shown
    assert f"at {commit[:7]} with uncommitted changes" in shown
    assert "recorded with uncommitted changes" in project.run("eval").stdout


def test_a_closed_log_does_not_change_the_verdict(project):
    project.suite(AGENT, [scenario("refund")])
    reader, writer = os.pipe()
    os.close(reader)

    done = subprocess.run([AGENTCI, "eval"], cwd=project.root, stdout=subprocess.PIPE, stderr=writer, text=True)

    os.close(writer)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Passed: 1 of 1 scenario passed")
