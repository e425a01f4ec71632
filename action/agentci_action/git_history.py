"""The history that a one-commit checkout lacks, fetched with the job's token."""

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
    """The variables that add `settings` to those already in the environment."""
    inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(inherited + len(settings))}
    for index, (key, value) in enumerate(settings, inherited):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def parents(repo: Repo) -> list[str]:
    """Of HEAD, read from the commit itself, since a shallow clone hides them from every other command."""
    header = repo.run("cat-file", "commit", "HEAD").partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def fetch_files(repo: Repo, commit: str) -> None:
    if repo.commit(commit) is None:
        depth = ["--depth=1"] if repo.is_shallow() else []
        repo.run("fetch", "-q", "--no-tags", "--no-recurse-submodules", *depth, "origin", commit)


def changed_files(repo: Repo, commit: str) -> list[str]:
    """Between `commit` and HEAD. A renamed file is there under both names."""
    fetch_files(repo, commit)
    return list(filter(None, repo.run("diff-tree", "-r", "-z", "--name-only", commit, "HEAD").split("\0")))


def ancestry(repo: Repo, commit: str) -> list[str]:
    with _graph(repo, commit) as graph:
        return graph.ancestry(commit, DEPTH)


def branch_point(repo: Repo, head: str, branch: str) -> str:
    with _graph(repo, head, f"refs/heads/{branch}:refs/target") as graph:
        on_branch = set(graph.ancestry("refs/target", DEPTH))
        if point := next((commit for commit in graph.ancestry(head, DEPTH) if commit in on_branch), None):
            return point
    raise EvaluationError(
        f"This commit shares none of the last {DEPTH} commits of {branch}.", fix=f"Merge {branch} into it."
    )


@contextmanager
def _graph(repo: Repo, *wanted: str) -> Iterator[Repo]:
    """Commits without their files, in a repository of their own: small, and the job's checkout stays as it was."""
    with scratch_folder() as folder:
        graph = Repo(folder, {**repo.env, "GIT_DIR": str(folder)})
        graph.run("init", "-q", "--bare")
        graph.run("remote", "add", "origin", repo.run("remote", "get-url", "origin"))
        graph.run("fetch", "-q", "--no-tags", "--filter=tree:0", f"--depth={DEPTH}", "origin", *wanted)
        yield graph
