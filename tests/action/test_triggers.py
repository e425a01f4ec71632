"""`triggers.paths`."""

from datetime import UTC, datetime, timedelta

import pytest
from agentci_action.record import needs_renewal

from agentci_core.baselines.store import open_store
from agentci_core.model.baseline import BaselineOrigin
from agentci_core.support.git import Repo

pytestmark = pytest.mark.heavy

ANSWERS_ONLY = {"paths": ["answers.json", "prompts/**"]}


def test_without_a_filter_every_change_is_evaluated(hub, change):
    hub.dev.write("docs/notes.md", "unrelated")

    assert hub.pull_request().outputs["verdict"] == "pass"


def test_a_skipped_run_says_so_succeeds_and_replaces_a_stale_red_comment(hub, shop):
    shop.config(triggers=ANSWERS_ONLY)
    hub.land()
    hub.branch()
    hub.dev.write("README.md", "unrelated")

    skipped = hub.pull_request()
    assert (skipped.code, skipped.outputs["verdict"], hub.github.comments) == (0, "skipped", []), skipped
    assert "triggers.paths" in skipped.summary and skipped.annotations("notice")

    shop.break_refunds()
    assert hub.pull_request().code == 1
    shop.answer()
    assert hub.pull_request().code == 0
    assert "skipped" in hub.comment


def test_a_file_renamed_out_of_the_filter_counts(hub, shop):
    shop.config(triggers=ANSWERS_ONLY)
    hub.dev.write("prompts/système.txt", "Be kind.")
    hub.land()
    hub.branch()
    hub.dev.git("mv", "prompts", "attic")

    assert hub.pull_request().outputs["verdict"] == "pass"


def test_a_filter_never_skips_the_first_baseline_nor_a_change_whose_own_run_was_lost_nor_a_renewal(hub, shop):
    shop.config(triggers=ANSWERS_ONLY)
    hub.land()
    first = hub.push()
    assert first.outputs["verdict"] == "pass", first
    assert hub.push().outputs["verdict"] == "skipped"

    shop.answer(greeting="hello there")
    hub.land()
    assert hub.push().outputs["verdict"] == "pass"

    store = open_store("git", hub.dev.root, Repo(hub.dev.root))
    latest = store.latest(first.run["suite"])
    assert latest.serial == 2
    store.save(latest.model_copy(update={"recorded_at": datetime.now(UTC) - timedelta(days=46)}))
    assert hub.push().outputs["verdict"] == "pass"


@pytest.mark.parametrize(("days", "behind", "expected"), [(44, 499, False), (45, 1, True), (0, 500, True)])
def test_a_baseline_is_renewed_halfway_to_either_limit(days, behind, expected):
    now = datetime.now(UTC)
    origin = BaselineOrigin(commit="a", run_id="r", recorded_at=now - timedelta(days=days), commits_behind=behind)

    assert needs_renewal(origin, 90, now) is expected
