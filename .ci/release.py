"""The steps of a release, as .github/workflows/release.yml takes them. They need git and buildah.

release.py check TAG            prints the version's notes, or says why this commit cannot be released
release.py image IMAGE ARCH     builds, tries and pushes one architecture's image
release.py publish IMAGE ARCH...   joins the images, pins action.yml to them, and sets the tags
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

UNPINNED = "  image: Dockerfile\n"


def run(*command: str | Path, stdin: str = "", **variables: str) -> str:
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, env=os.environ | variables)
    if done.returncode:
        sys.exit(f"{done.stdout}`{command[0]} {command[1]}` failed, with exit code {done.returncode}.")
    return done.stdout.strip()


def read_version() -> str:
    version: str = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    return version


def released() -> dict[str, str]:
    """Each released version's commit."""
    listing = run("git", "ls-remote", "--tags", "origin")
    return {version: commit for commit, version in re.findall(r"(?m)^(\w+)\trefs/tags/v(\d+\.\d+\.\d+)$", listing)}


def check(tag: str) -> None:
    version = read_version()
    if tag != f"release/{version}" or not re.fullmatch(r"\d+\.\d+\.\d+", version):
        sys.exit(f"The tag is {tag}, and pyproject.toml says {version}. Tag version X.Y.Z as release/X.Y.Z.")
    if version in released():
        sys.exit(f"v{version} is released already, and never changes. Raise the version.")
    notes = Path("CHANGELOG.md").read_text().partition(f"\n## {version}\n")[2].partition("\n## ")[0].strip()
    if not notes:
        sys.exit(f"CHANGELOG.md says nothing under `## {version}`. Move the unreleased changes there.")
    print(notes)


def build_image(image: str, architecture: str) -> None:
    version, platform = read_version(), f"--platform=linux/{architecture}"
    [base] = re.findall(r"(?m)^FROM (\S+)", Path("Dockerfile").read_text())
    pulled = run("buildah", "pull", "-q", "--policy=always", platform, base)
    labels = {
        "version": version,
        "revision": run("git", "rev-parse", "HEAD"),
        "source": run("git", "remote", "get-url", "origin"),  # by which GitHub links the image to the repository
        "base.name": base,
        "base.digest": json.loads(run("buildah", "inspect", "--type=image", pulled))["FromImageDigest"],
    }
    name = f"{image}:v{version}-{architecture}"
    options = [f"--label=org.opencontainers.image.{key}={value}" for key, value in labels.items()]
    # In layers, which a runner downloads side by side.
    run("buildah", "build", "--layers", platform, f"--from={pulled}", *options, "-t", name, ".")
    run("buildah", "run", run("buildah", "from", "--pull-never", platform, name), "--", "agentci", "demo")
    run("buildah", "push", "-q", name, f"docker://{name}")


def publish(image: str, *architectures: str) -> None:
    """May be run again after a failure: the same images give the same digest, and that gives the same commit."""
    version, earlier = read_version(), released()
    major = version.partition(".")[0]
    index = run("buildah", "manifest", "create", f"index-{os.urandom(8).hex()}")
    for architecture in architectures:
        run("buildah", "manifest", "add", index, f"docker://{image}:v{version}-{architecture}")
    pinned = f"{image}@{push_index(index, f'{image}:v{version}-candidate')}"
    require_public(pinned)
    commit = pinned_commit(version, pinned)
    if earlier.get(version, commit) != commit:
        sys.exit(f"v{version} is released already, with another image. Raise the version.")
    is_newest = all(numbers(other) <= numbers(version) for other in earlier if other.startswith(f"{major}."))
    moved = [f"v{major}"] if is_newest else []
    for tag in (f"v{version}", *moved):
        push_index(index, f"{image}:{tag}")
    forced = [f"+{commit}:refs/tags/{tag}" for tag in moved]
    run("git", "push", "-q", "--atomic", "origin", f"{commit}:refs/tags/v{version}", *forced)
    print(f"{' and '.join([f'v{version}', *moved])}: commit {commit}, image {pinned}")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def push_index(index: str, name: str) -> str:
    with tempfile.NamedTemporaryFile() as digest:
        run("buildah", "manifest", "push", "-q", "--all=false", "--digestfile", digest.name, index, f"docker://{name}")
        return Path(digest.name).read_text().strip()


def require_public(pinned: str) -> None:
    """A runner pulls an action's image with no credentials, and GitHub makes a new package private."""
    with tempfile.NamedTemporaryFile("w") as nobody:
        print("{}", file=nobody, flush=True)
        if subprocess.call(["buildah", "pull", "-q", "--policy=always", "--authfile", nobody.name, pinned], stdout=2):
            sys.exit(f"{pinned} cannot be pulled without credentials. Make the package public, and run this job again.")


def pinned_commit(version: str, pinned: str) -> str:
    """A child of HEAD on no branch. It has no workflows, since a job's token may not push a change to one."""
    action = Path("action.yml").read_text()
    if action.count(UNPINNED) != 1:
        sys.exit(f"action.yml has no line `{UNPINNED.strip()}` to pin.")
    blob = run("git", "hash-object", "-w", "--stdin", stdin=action.replace(UNPINNED, f"  image: docker://{pinned}\n"))
    with tempfile.TemporaryDirectory() as folder:
        index = f"{folder}/index"
        run("git", "read-tree", "HEAD", GIT_INDEX_FILE=index)
        run("git", "rm", "-rq", "--cached", ".github/workflows", GIT_INDEX_FILE=index)
        run("git", "update-index", "--cacheinfo", f"100644,{blob},action.yml", GIT_INDEX_FILE=index)
        tree = run("git", "write-tree", GIT_INDEX_FILE=index)
    who = {"NAME": "AgentCI", "EMAIL": "agentci@invalid", "DATE": run("git", "log", "-1", "--format=%cI")}
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    return run("git", "commit-tree", "-p", "HEAD", "-m", f"Release {version}", "-m", pinned, tree, **identity)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check", tag]:
            check(tag)
        case ["image", image, architecture]:
            build_image(image.lower(), architecture)
        case ["publish", image, *architectures] if architectures:
            publish(image.lower(), *architectures)
        case _:
            sys.exit(__doc__)
