"""Fetches the history that a shallow checkout lacks, with the job's token."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from agentci_action.context import ActionContext
from agentci_core.redaction import declare_secret
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.git import Repo
from agentci_core.support.temp_folders import scratch_folder

DEPTH = 1000
"""How many commits back a baseline is looked for."""


def open_repo(context: ActionContext) -> Repo:
    """Opens the checkout. The token goes only into the environment of our own git commands, never to an agent."""
    found = Repo.find(context.workspace / (context.config or ""))
    if found is None:
        raise InputError("The workspace holds no git checkout.", fix="Put actions/checkout before this step.")
    # In a container the checkout is another user's, which every git of this job must accept, the engine's included.
    os.environ.update(_git_settings([("safe.directory", "*")]))
    settings = [("maintenance.auto", "false"), ("gc.auto", "0")]
    if context.token:
        credentials = base64.b64encode(f"x-access-token:{context.token}".encode()).decode()
        declare_secret(credentials)
        header = f"http.{context.server_url}/.extraheader"
        settings += [
            (header, ""),  # drops the one that checkout may have left: GitHub refuses two
            (header, f"Authorization: Basic {credentials}"),
            (f"url.{context.server_url}/.insteadOf", f"git@{urlsplit(context.server_url).hostname}:"),
        ]
    return Repo(found.root, _git_settings(settings))


def _git_settings(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Returns the variables that add `settings` to the git settings already in the environment."""
    inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(inherited + len(settings))}
    for index, (key, value) in enumerate(settings, inherited):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def parents(repo: Repo) -> list[str]:
    """Returns HEAD's parents. They are read from the commit object, since a shallow clone hides them elsewhere."""
    header = repo.run("cat-file", "commit", "HEAD").partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def fetch_files(repo: Repo, commit: str) -> None:
    """Fetches a commit with its files, unless the checkout has it."""
    if repo.commit(commit) is None:
        depth = ["--depth=1"] if repo.is_shallow() else []
        repo.run("fetch", "-q", "--no-tags", "--no-recurse-submodules", *depth, "origin", commit)


def changed_files(repo: Repo, commit: str) -> list[str]:
    """Lists the files that differ between `commit` and HEAD. A renamed file is listed under both names."""
    fetch_files(repo, commit)
    return list(filter(None, repo.run("diff-tree", "-r", "-z", "--name-only", commit, "HEAD").split("\0")))


def ancestry(repo: Repo, commit: str) -> list[str]:
    """Lists `commit` and its ancestors, newest first, up to `DEPTH`."""
    with _graph(repo, commit) as graph:
        return graph.ancestry(commit, DEPTH)


def branch_point(repo: Repo, head: str, branch: str) -> str:
    """Returns the commit at which `head` left `branch`."""
    with _graph(repo, head, f"refs/heads/{branch}:refs/target") as graph:
        on_branch = set(graph.ancestry("refs/target", DEPTH))
        if point := next((commit for commit in graph.ancestry(head, DEPTH) if commit in on_branch), None):
            return point
    raise EvaluationError(
        f"This commit shares none of the last {DEPTH} commits of {branch}.", fix=f"Merge {branch} into it."
    )


@contextmanager
def _graph(repo: Repo, *wanted: str) -> Iterator[Repo]:
    """Fetches commits without their files into a temporary repository.

    That is small, and leaves the checkout as it was.
    """
    with scratch_folder() as folder:
        graph = Repo(folder, {**repo.env, "GIT_DIR": str(folder)})
        graph.run("init", "-q", "--bare")
        graph.run("remote", "add", "origin", repo.run("remote", "get-url", "origin"))
        graph.run("fetch", "-q", "--no-tags", "--filter=tree:0", f"--depth={DEPTH}", "origin", *wanted)
        yield graph
