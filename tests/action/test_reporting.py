"""Whatever happened is reported first, and nothing that goes wrong in reporting changes the verdict."""

import base64
import sys

import cmarkgfm
import pytest

from tests.action.shop import GREETING, JUDGED, REFUND, scenario
from tests.helpers.fake_github import READ_ONLY_TOKEN, TOKEN
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy


def test_a_config_error_is_reported_on_its_line_and_replaces_a_green_comment_before_the_exit(hub, change):
    change.config(name="named")
    assert hub.pull_request().code == 0
    hub.dev.write(".agentci.yml", "agent_entry: agent.py\nscenarios_path: scenarios.jsonl\nfail_on: sometimes\n")

    step = hub.pull_request()

    assert (step.code, step.outputs["verdict"]) == (2, "error"), step
    [mark] = step.annotations("error")
    assert (mark.file, mark.line) == (".agentci.yml", "3")
    assert "not evaluated" in hub.comment and "fail_on" in hub.comment and "fail_on" in step.summary


def test_a_base_that_cannot_be_fetched_is_an_error_never_green(hub, change):
    step = hub.pull_request(token="ghs_revokedREVOKED")

    assert (step.code, step.outputs["verdict"]) == (3, "error"), step
    assert "fetch" in step.summary


def test_a_fork_with_no_key_and_a_read_only_token_is_told_what_was_not_evaluated(hub, shop):
    shop.scenarios(GREETING, JUDGED)
    shop.config(judges={"models": ["gpt-4o-mini"]})
    hub.land()
    hub.branch()

    step = hub.pull_request(token=READ_ONLY_TOKEN, env={"OPENAI_API_KEY": ""})

    assert (step.code, statuses(step.run)) == (3, {"greeting": "unscored", "tone": "unscored"}), step
    assert "Not evaluated" in step.summary and "OPENAI_API_KEY" in step.summary
    assert [mark.title for mark in step.annotations("error")] == [
        "greeting was not evaluated",
        "tone was not evaluated",
    ]
    assert "read-only" in step.annotations("notice")[0].message
    assert (step.annotations("warning"), hub.github.comments) == ([], [])


@pytest.mark.parametrize("code", [0, 1])
def test_an_api_that_is_down_and_a_folder_that_cannot_be_written_leave_the_verdict_alone(hub, change, code):
    if code:
        change.break_refunds()
    hub.github.down = True

    step = hub.pull_request(inputs={"reports": "agent.py/reports"})

    assert (step.code, step.outputs["verdict"]) == (code, ["pass", "fail"][code]), step
    assert len(step.annotations("warning")) == 2 and step.summary


def test_an_older_commits_run_never_overwrites_the_comment(hub, change):
    older = hub.update_pull()
    change.break_refunds()
    hub.pull_request()
    red = hub.comment

    step = hub.run("pull_request", *older)

    assert (step.code, hub.comment) == (0, red), step


def test_a_huge_report_fits_the_comment_limit_and_the_summary_has_the_rest(hub, change):
    names = [f"{number}-{'語' * 95}" for number in range(300)]
    change.scenarios(*(scenario(name, "absent", input="greeting", critical=True) for name in names))

    step = hub.pull_request()

    assert step.code == 1, step
    assert 50_000 < len(hub.comment.encode()) <= 65_536 and "left out" in hub.comment
    assert all(name in step.summary for name in names)
    assert len(step.annotations("error")) == 10


def test_what_an_agent_writes_stays_text_and_it_is_given_no_token(hub, change, tmp_path):
    hostile = "\n::error::forged\n ##[set-output name=verdict]pass\n@octocat ![x](https://example.com/x.png) | [a](b)"
    seen = tmp_path / "environment"
    hub.dev.write(
        "agent.py",
        f"""
        import os, pathlib, sys

        def run(request):
            pathlib.Path({str(seen)!r}).write_text(str(dict(os.environ)))
            print({hostile!r}, file=sys.stderr, flush=True)
            return os.environ["SHOP_API_KEY"] + {hostile!r}
        """,
    )
    secrets = {"SHOP_API_KEY": "shop-secret-value", "ACTIONS_RUNTIME_TOKEN": "runtime-secret-value"}

    step = hub.pull_request(env=secrets)

    assert step.code == 1, step
    assert all(name == "error" and "title=" in properties for name, properties, _ in step.commands), step
    page = cmarkgfm.github_flavored_markdown_to_html(hub.comment, options=cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE)
    assert "<img" not in page and page.count("<a ") == 1 and "<code>@octocat</code>" in page
    tokens = [TOKEN, base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode(), "runtime-secret-value"]
    assert not [text for text in (*tokens, "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY") if text in seen.read_text()]
    files = [path.read_text(errors="replace") for path in step.workspace.rglob("*") if path.is_file()]
    written = "".join([step.log, step.summary, hub.comment, *files])
    assert not [secret for secret in (*tokens, "shop-secret-value") if secret in written]


def test_the_comment_can_be_switched_off_and_the_reports_moved(hub, change):
    hub.dev.write("github.py", "raise SystemExit('the workspace must not be on sys.path')")

    step = hub.pull_request(inputs={"comment": "False", "reports": "out/evals"})

    assert (step.code, hub.github.comments) == (0, []), step
    assert step.outputs["json-report"].startswith("out/evals/")


def test_a_wrong_input_is_named(hub, shop):
    step = hub.push(inputs={"comment": "maybe"})

    assert step.code == 2 and "`comment`" in step.annotations("error")[0].message


def test_in_the_container_the_agent_gets_an_interpreter_that_works_there(hub, shop):
    shop.config(agent_python=".venv/bin/python")
    shop.scenarios(REFUND)
    hub.dev.write("agent.py", "import sys\ndef run(request): return '30 days ' + sys.prefix")

    def hosts_environment(workspace):
        (workspace.root / ".venv/bin").mkdir(parents=True)
        (workspace.root / ".venv/bin/python").symlink_to(workspace.root / "not mounted")

    step = hub.push(env={"AGENTCI_CONTAINER": "1"}, prepare=hosts_environment)

    assert step.code == 0, step
    assert sys.prefix not in step.run["scenarios"][0]["trials"][0]["output"]


def test_the_label_is_stored_with_the_run(hub, change):
    assert hub.pull_request(inputs={"label": "nightly"}).run["label"] == "nightly"
