"""Stores checks in the bucket. An empty object under open/ marks each one that the sweep must review."""

from collections.abc import Callable
from urllib.parse import quote

from agentci_app.app import App
from agentci_app.checks.check import CheckAttempt, Repository, key_of
from agentci_core.github.checks import check_runs_on
from agentci_core.github.dispatch import SuiteReport
from agentci_core.model.run import Run


def read(app: App, key: str) -> CheckAttempt | None:
    stored = app.bucket.get(f"checks/{key}")
    return CheckAttempt.model_validate_json(stored.content) if stored else None


def latest(app: App, repository_id: int, stem: str) -> CheckAttempt | None:
    """Returns the last attempt whose id starts with `stem`."""
    prefix = key_of(repository_id, stem)
    attempts = [int(key.rpartition("-")[2]) for key in app.bucket.keys(f"checks/{prefix}")]
    return read(app, f"{prefix}{max(attempts)}") if attempts else None


def on_commit(app: App, repository: Repository, commit: str) -> list[CheckAttempt]:
    """Returns the last attempt of each pull request or merge group whose head is `commit`.

    Only GitHub can list them.
    """
    runs = check_runs_on(app.rest(repository), app.github.secrets.app_id, commit)
    stems = sorted({run["external_id"].rpartition("-")[0] + "-" for run in runs})
    return [check for stem in stems if (check := latest(app, repository.id, stem))]


def create(app: App, check: CheckAttempt) -> bool:
    """Stores a new attempt. Returns False if it exists already."""
    return app.bucket.create(f"checks/{check.key}", check.model_dump_json().encode())


def change(app: App, key: str, edit: Callable[[CheckAttempt], CheckAttempt]) -> CheckAttempt | None:
    """Applies `edit` to a check, again if another writer was faster.

    Returns the result, or None if there is no such check.
    """
    content = app.bucket.update(
        f"checks/{key}", lambda old: old and edit(CheckAttempt.model_validate_json(old)).model_dump_json().encode()
    )
    return CheckAttempt.model_validate_json(content) if content else None


def keep_run(app: App, check: CheckAttempt, run: Run) -> None:
    app.bucket.create(_run_key(check, run.run_id), run.model_dump_json().encode())


def read_run(app: App, check: CheckAttempt, report: SuiteReport) -> Run | None:
    """Returns the run behind a report, as its job sent it. Only runs that can be accepted are stored."""
    stored = app.bucket.get(_run_key(check, report.run_id)) if report.run_id else None
    return Run.model_validate_json(stored.content) if stored else None


def run_link(app: App, check: CheckAttempt, run_id: str) -> str:
    return app.bucket.download_link(_run_key(check, run_id))


def _run_key(check: CheckAttempt, run_id: str) -> str:
    return f"checks/{check.subject.repository.id}/runs/{check.subject.stem}/{quote(run_id, safe='')}"


def mark(app: App, key: str) -> None:
    """Marks a check as open, for the sweep."""
    app.bucket.create(f"open/{key}", b"")


def unmark(app: App, key: str) -> None:
    app.bucket.delete(f"open/{key}")


def unsettled(app: App, prefix: str = "") -> list[str]:
    """Lists the keys of the checks that are marked as open."""
    return [key.removeprefix("open/") for key in app.bucket.keys(f"open/{prefix}")]
