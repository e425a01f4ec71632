"""The Action with each store that has an address: a push records, and a pull request is compared and kept."""

import pytest

from agentci_core.runs.remote import open_remote_runs
from tests.action.runner import Hub
from tests.action.shop import AGENT, Shop
from tests.helpers.fake_github import READ_ONLY_TOKEN, FakeGitHub
from tests.helpers.oidc import PULL_REQUEST

pytestmark = pytest.mark.heavy
NOSY = AGENT + "\nimport os\nassert not [name for name in os.environ if 'ID_TOKEN' in name]\n"
NO_AWS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


@pytest.mark.parametrize("kind", ["s3", "app"])
def test_a_push_records_and_a_pull_request_is_compared_and_kept(tmp_path, api, issuer, kind):
    def job(**claims):
        env = issuer.job(**claims) | (NO_AWS if kind == "app" else {})
        return {"env": env, "token": READ_ONLY_TOKEN}

    with FakeGitHub(tmp_path / "github") as github:
        hub = Hub(tmp_path, github)
        shop = Shop(hub.dev)
        shop.config(baselines={"store": api.url if kind == "app" else api.prefix()})
        hub.dev.write("agent.py", NOSY)
        pushed = hub.push(**job())
        hub.branch()
        shop.break_refunds()
        step = hub.pull_request(**job(run_id=2, **PULL_REQUEST))
        from_a_fork = hub.pull_request(env=NO_AWS, token=READ_ONLY_TOKEN)

    assert (pushed.code, pushed.run["score"], hub.baselines()) == (0, 1, ""), pushed
    assert (step.code, step.outputs["baseline-commit"], step.run["notes"]) == (1, pushed.run["commit"], []), step
    assert (from_a_fork.code, from_a_fork.outputs["verdict"]) == (3, "error"), from_a_fork
    kept = open_remote_runs(api.prefix()).summaries(5)
    assert [(run.kind, run.pull_request, run.verdict, run.workflow.run_id) for run in kept] == [
        ("eval", 7, "fail", "2"),
        ("baseline", None, "pass", "1"),
    ]
    laptop = ("--set", f"baselines.store={api.prefix()}")
    assert hub.dev.eval(*laptop)[1]["compared_with"]["commit"] == pushed.run["commit"]
    assert hub.dev.run(*step.run["command"][1:]).returncode == 1
