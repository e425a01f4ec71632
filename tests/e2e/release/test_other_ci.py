import os
import subprocess
from pathlib import Path

import pytest

from tests.action.shop import Shop
from tests.docs.examples import covers
from tests.e2e.release.gitlab import GitLab, tell_the_gitlab_story
from tests.helpers.project import AGENTCI, Project

BIN = Path(AGENTCI).parent
with_pipeline = covers("other-ci.md", pipeline="# .gitlab-ci.yml")


@pytest.mark.heavy
@with_pipeline
def test_a_merge_request_is_blocked_only_for_its_own_changes(pipeline, tmp_path):
    tell_the_gitlab_story(GitLab(tmp_path, pipeline.data, ["env", f"PATH={BIN}:{os.environ['PATH']}"]))


@pytest.mark.heavy
@with_pipeline
def test_the_pipeline_fits_gitlabs_schema(pipeline, project):
    def fits(text):
        check = [BIN / "uv", "tool", "run", "-q", "check-jsonschema==0.39.0", "--builtin-schema", "vendor.gitlab-ci"]
        return subprocess.call([*check, project.write(".gitlab-ci.yml", text)]) == 0

    assert fits(pipeline.text)
    assert not fits(pipeline.text.replace("  rules:", "  rule:"))


@pytest.mark.heavy
def test_a_clone_too_shallow_to_reach_a_baseline_says_so(project, tmp_path):
    Shop(project).config(baselines={"store": "git"}, num_runs=1)
    project.commit()
    project.run("baseline", "record")
    project.commit()
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), tmp_path / "clone")
    clone = Project(tmp_path / "clone")

    [note] = clone.eval()[1]["notes"]
    assert "shallow" in note

    clone.git(*note.partition("`git ")[2].partition("`")[0].split())
    assert clone.eval()[1]["notes"] == []
