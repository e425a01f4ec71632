"""Which baseline a commit is compared with, and whether it may excuse a failure."""

from dataclasses import replace

import pytest

from agentci_core.baselines.lookup import look_up
from agentci_core.baselines.store import open_store
from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.suite.load import load_suite
from agentci_core.support.git import Repo
from tests.report.samples import baseline

A, B, C = "a" * 40, "b" * 40, "c" * 40
SCENARIOS = [
    {"scenario_id": name, "input": name, "checks": [{"type": "exact", "value": "ok"}]} for name in baseline(A).scenarios
]
GIT = {"store": "git"}


@pytest.fixture
def shop(project):
    project.suite("def run(_): return 'ok'", SCENARIOS)
    project.commit()
    return project


def opened(project, config=".agentci.yml", **overrides):
    return SuiteStore.open(load_suite(project.root / config, overrides))


def record(project, run_id, config=".agentci.yml", *, dirty=False, **overrides):
    made = baseline(project.git("rev-parse", "HEAD")).model_copy(update={"run_id": run_id, "dirty": dirty})
    opened(project, config, **overrides).save(made)


def record_as_version_1(project, run_id, suite="default"):
    made = baseline(project.git("rev-parse", "HEAD")).model_copy(update={"run_id": run_id, "suite": suite})
    opened(project).store.save(made)


def found(project, config=".agentci.yml", **overrides):
    origin = opened(project, config, **overrides).nearest().origin
    return origin and (origin.run_id, origin.blocks_only)


@pytest.mark.parametrize(
    ("commit", "days", "ancestry", "use_latest", "behind", "blocks_only"),
    [
        pytest.param(A, 0, [A, B], False, 0, "", id="the commit's own"),
        pytest.param(C, 0, [A, B, C], False, 2, "", id="the nearest ancestor's"),
        pytest.param(A, 400, [A, B], False, 0, "", id="the commit's own is never too old"),
        pytest.param(B, 91, [A, B], False, 1, "it is 91 days old, and `baselines.max_age_days` is 90", id="too old"),
        pytest.param(C, 0, [A, B], True, None, "it is from another branch", id="the latest"),
        pytest.param(C, 0, [], True, None, "it is from another branch", id="a repository's, from outside git"),
        pytest.param(None, 400, [], True, None, "", id="recorded outside git"),
    ],
)
def test_a_shared_store_gives_the_nearest(shop, commit, days, ancestry, use_latest, behind, blocks_only):
    store = opened(shop, name="support", baselines=GIT | {"use_latest": use_latest})
    store.store.save(saved := baseline(commit, days=days))

    lookup = look_up(store.store, store.suite, ancestry)

    assert (lookup.baseline, lookup.missing) == (saved, "")
    assert (lookup.origin.commits_behind, lookup.origin.blocks_only) == (behind, blocks_only)


def test_only_a_shared_store_can_miss_a_baseline(shop, tmp_path):
    head = shop.commit()
    shop.git("clone", "-q", "--depth=1", f"file://{shop.root}", str(tmp_path / "shallow"))
    assert opened(shop, baselines=GIT).nearest().missing == "", "with no origin, nobody else records there"
    shop.git("remote", "add", "origin", str(tmp_path / "shallow"))
    shared = opened(shop, baselines=GIT)
    clone = Repo(tmp_path / "shallow")

    assert opened(shop).nearest().missing == opened(shop).exactly(head).missing == ""
    assert "no baseline of the suite 'default'" in shared.nearest().missing
    assert f"no baseline of {head[:7]}" in shared.exactly(head).missing
    assert "--unshallow" in replace(shared, repo=clone, store=open_store("git", clone.root, clone)).nearest().missing


@pytest.mark.parametrize("save", [record, record_as_version_1])
def test_an_amend_and_a_rebase_keep_the_branchs_baseline_and_another_branch_cannot_excuse_with_it(shop, save):
    shop.git("checkout", "-qb", "work")
    shop.write("work.txt", "")
    shop.commit()
    save(shop, "work")
    shop.git("commit", "-q", "--amend", "-m", "amended")
    assert found(shop) == ("work", "")

    shop.git("checkout", "-q", "main")
    shop.commit("elsewhere")
    assert found(shop) == ("work", "it is from another branch")

    shop.git("rebase", "-q", "main", "work")
    assert found(shop) == ("work", "")


def test_an_amended_commits_baseline_comes_before_an_older_ancestors(shop):
    record(shop, "first")
    shop.commit()
    record(shop, "second")
    shop.git("commit", "-q", "--allow-empty", "--amend", "-m", "amended")

    assert found(shop) == ("second", "")


def test_a_baseline_that_was_committed_with_the_code_is_the_branchs_own(shop):
    shop.git("checkout", "-qb", "work")
    shop.commit()
    record(shop, "work")
    shop.git("checkout", "-q", "main")
    shop.git("add", "--force", ".agentci/baselines")
    shop.commit("squashed")

    assert found(shop) == ("work", "")


def test_uncommitted_changes_have_a_baseline_of_their_own_for_as_long_as_they_last(shop):
    record(shop, "clean")
    shop.write("agent.py", "def run(_): return 'edited'")
    record(shop, "edited", dirty=True)
    assert found(shop) == ("edited", "")
    assert opened(shop).exactly(shop.git("rev-parse", "HEAD")).origin.run_id == "clean"

    shop.git("checkout", "agent.py")
    assert found(shop) == ("clean", "")
    shop.commit("something else")
    assert found(shop) == ("clean", "")

    shop.write("agent.py", "def run(_): return 'edited'")
    shop.commit()
    assert found(shop) == ("edited", "")


def test_a_renamed_suites_baseline_can_block_but_a_second_configs_is_not_used(shop):
    shop.write("other.yml", {"name": "other", "agent_entry": "agent.py", "scenarios_path": "scenarios.json"})
    record(shop, "other", "other.yml")
    assert found(shop) is None

    record(shop, "old")
    assert found(shop, name="shop") == ("old", "it was recorded when the suite was named 'default'")


@pytest.mark.parametrize("baselines", [{}, GIT])
@pytest.mark.parametrize("files", [(".agentci.yml", "b.yml"), ("b.yml", ".agentci.yml"), ("a.yml", "b.yml")])
def test_two_configs_without_a_name_keep_a_baseline_each(shop, baselines, files):
    config = (shop.root / ".agentci.yml").read_bytes()
    (shop.root / ".agentci.yml").unlink()
    for file in files:
        shop.write(file, config)
        record(shop, file, file, baselines=baselines)

    assert [found(shop, file, baselines=baselines) for file in files] == [(file, "") for file in files]


def test_a_config_with_an_unusual_file_name_keeps_its_version_1_baseline_and_its_suite_name(shop):
    record_as_version_1(shop, "old")
    (shop.root / ".agentci.yml").rename(shop.root / "evals.yml")
    assert found(shop, "evals.yml") == ("old", "")

    record(shop, "new", "evals.yml")
    assert opened(shop, "evals.yml").store.latest("default").run_id == "new"
