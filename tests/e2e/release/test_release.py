"""The release script, with real git, buildah and a registry. The image is a small one that stands for ours."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.helpers.images import Buildah
from tests.helpers.parts import ROOT
from tests.helpers.project import Project

ARCHITECTURES = ("amd64", "arm64")
PASSWORD_FILE = "maintainer:$2b$04$.onH7DUwU/g6E1D15Ci/a.79xRqS0H2AH6vHi4ovpIyslkmulJtQS\n"  # bcrypt of "secret"


class Maintainer:
    def __init__(self, folder):
        self.clone, self.origin, self.env = Project(folder / "clone"), Project(folder / "origin.git"), {}
        self.origin.git("init", "-q", "--bare")
        self.clone.write("action.yml", (ROOT / "action.yml").read_bytes())
        self.clone.write(".github/workflows/release.yml", (ROOT / ".github/workflows/release.yml").read_bytes())
        self.prepare("1.0.0")
        self.clone.git("remote", "add", "origin", str(self.origin.root))

    def prepare(self, version, demo="exit 0"):
        self.clone.write("pyproject.toml", f'[project]\nversion = "{version}"')
        self.clone.write("CHANGELOG.md", f"# Changelog\n\n## Unreleased\n\n## {version}\n\nNew.\n\n## 0.9.0\n\nOld.\n")
        self.clone.write("agentci", f"#!/bin/sh\n{demo}\n").chmod(0o755)
        return self.clone.commit()

    def step(self, *arguments, fails=False):
        done = subprocess.run(
            [sys.executable, ROOT / ".ci/release.py", *arguments],
            cwd=self.clone.root,
            env=os.environ | self.env,
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
        return done.stderr if fails else done.stdout

    def release(self, image, architectures=ARCHITECTURES[:1]):
        for architecture in architectures:
            self.step("image", image, architecture)
        return self.step("publish", image, *architectures)

    def tags(self):
        return dict(map(str.split, self.origin.git("tag", "--format=%(refname:short) %(objectname)").splitlines()))


@pytest.fixture
def maintainer(tmp_path):
    return Maintainer(tmp_path)


@pytest.fixture
def buildah(tmp_path, maintainer):
    with Buildah(tmp_path / "buildah") as buildah:
        maintainer.env = buildah.env
        yield buildah


@pytest.fixture
def registry(maintainer, buildah):
    """It holds the base image, a shell alone, for both architectures."""
    base, shell = buildah("from", "scratch"), shutil.which("sh")
    buildah("copy", base, os.path.realpath(shell), "/bin/sh")
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", shell], text=True)):
        buildah("copy", base, os.path.realpath(library), library)
    for architecture in ARCHITECTURES:
        buildah("config", "--arch", architecture, "--env", "PATH=/bin", base)
        buildah("commit", "-q", "--manifest", "bases", base, f"base-{architecture}")
    with buildah.running_registry() as host:
        buildah("manifest", "push", "-q", "--all", "bases", f"docker://{host}/base:latest")
        maintainer.clone.write("Dockerfile", f"FROM {host}/base:latest\nCOPY agentci /bin/\n")
        maintainer.clone.commit()
        yield host


def test_the_check_gives_the_notes_of_a_version_that_is_ready_and_refuses_any_other(maintainer):
    assert maintainer.step("check", "release/1.0.0") == "New.\n"
    assert "pyproject.toml says 1.0.0" in maintainer.step("check", "release/1.0.1", fails=True)

    maintainer.clone.write("CHANGELOG.md", "# Changelog\n\n## Unreleased\n\nNew.\n")
    assert "nothing under `## 1.0.0`" in maintainer.step("check", "release/1.0.0", fails=True)

    maintainer.clone.git("push", "-q", "origin", "HEAD:refs/tags/v1.0.0")
    assert "released already" in maintainer.step("check", "release/1.0.0", fails=True)


@pytest.mark.heavy
def test_a_release_pins_the_action_to_both_images_and_can_be_run_again(maintainer, registry, buildah):
    source, image = maintainer.clone.git("rev-parse", "HEAD"), f"{registry}/AgentCI/action"

    said = maintainer.release(image, ARCHITECTURES)

    digest, index = buildah.fetch(registry, "agentci/action/manifests/v1")
    assert buildah.fetch(registry, "agentci/action/manifests/v1.0.0")[0] == digest
    assert [each["platform"]["architecture"] for each in index["manifests"]] == list(ARCHITECTURES)
    expected = yaml.safe_load((ROOT / "action.yml").read_text())
    expected["runs"]["image"] = f"docker://{registry}/agentci/action@{digest}"
    assert yaml.safe_load(maintainer.origin.git("show", "v1:action.yml")) == expected
    assert maintainer.origin.git("rev-parse", "v1^") == source
    assert maintainer.origin.git("diff", "--name-status", "v1^", "v1").splitlines() == [
        "D\t.github/workflows/release.yml",
        "M\taction.yml",
    ]
    assert maintainer.clone.git("status", "--porcelain") == ""

    _, manifest = buildah.fetch(registry, f"agentci/action/manifests/{index['manifests'][0]['digest']}")
    labels = buildah.fetch(registry, f"agentci/action/blobs/{manifest['config']['digest']}")[1]["config"]["Labels"]
    assert labels["org.opencontainers.image.revision"] == source
    base_digest, bases = buildah.fetch(registry, "base/manifests/latest")
    assert labels["org.opencontainers.image.base.digest"] in (base_digest, bases["manifests"][0]["digest"])

    tags = maintainer.tags()
    assert maintainer.step("publish", image, *ARCHITECTURES) == said
    assert maintainer.tags() == tags == {"v1": tags["v1"], "v1.0.0": tags["v1"]}

    assert "with another image" in maintainer.step("publish", image, "amd64", fails=True)
    assert (maintainer.tags(), buildah.fetch(registry, "agentci/action/manifests/v1.0.0")[0]) == (tags, digest)


@pytest.mark.heavy
def test_the_major_tag_follows_its_newest_version_alone(maintainer, registry, buildah):
    for version in ("1.9.0", "2.0.0", "1.10.0", "1.9.1"):
        maintainer.prepare(version)
        maintainer.release(f"{registry}/action")

    tags = maintainer.tags()
    assert (tags["v1"], tags["v2"]) == (tags["v1.10.0"], tags["v2.0.0"]) and "v1.9.1" in tags
    assert buildah.fetch(registry, "action/manifests/v1") == buildah.fetch(registry, "action/manifests/v1.10.0")


@pytest.mark.heavy
def test_an_image_whose_demo_fails_is_not_released(maintainer, registry, buildah):
    maintainer.prepare("1.0.0", demo="echo broken demo; exit 3")

    assert "broken demo" in maintainer.step("image", f"{registry}/action", "amd64", fails=True)
    maintainer.step("publish", f"{registry}/action", "amd64", fails=True)

    assert (buildah.fetch(registry, "_catalog")[1]["repositories"], maintainer.tags()) == (["base"], {})


@pytest.mark.heavy
def test_no_tag_points_at_an_image_that_runners_cannot_pull(maintainer, registry, buildah, tmp_path):
    (tmp_path / "passwords").write_text(PASSWORD_FILE)
    auth = {"htpasswd": {"realm": "private", "path": str(tmp_path / "passwords")}}
    with buildah.running_registry(auth=auth) as private:
        buildah("login", "-u", "maintainer", "-p", "secret", private)
        maintainer.step("image", f"{private}/action", "amd64")

        assert "Make the package public" in maintainer.step("publish", f"{private}/action", "amd64", fails=True)

    assert maintainer.tags() == {}
