"""Runs the slow work, each task in a Lambda invocation of its own."""

from collections.abc import Callable
from typing import Any

from agentci_app.app import App
from agentci_app.checks import check_store, lifecycle, timeouts
from agentci_app.handlers import HANDLERS
from agentci_app.health import note_sweep
from agentci_app.log import log, log_error
from agentci_core.github.rest import GitHubError
from agentci_core.support.retry import retry

_PAUSES_S = (1, 3, 9)
"""The pauses between attempts within one invocation. Lambda's own first retry comes only after a minute."""


class TaskFailed(Exception):
    """Makes Lambda retry the task. The cause is in the log, masked."""


def run_task(app: App, task: dict[str, Any]) -> None:
    match task:
        case {"task": "delivery", "name": name, "fields": fields}:
            _run_with_retries(app, lambda: _deliver(app, name, fields), delivery=fields["delivery"], event=name)
        case {"task": "advance", "key": key}:
            _run_with_retries(app, lambda: lifecycle.advance(app, key), check=key)
        case {"task": "sweep"}:
            _run_with_retries(app, lambda: _sweep(app), task="sweep")
        case {"task": "review", "key": key}:
            try:
                timeouts.review(app, key)
            except Exception as error:  # the next sweep tries again
                _log_failure(app, error, check=key)
        case _:
            raise TaskFailed("This is neither a task nor a request to the function's URL.")


def _deliver(app: App, name: str, fields: dict[str, Any]) -> None:
    """Runs a webhook's handler once.

    A delivery is marked as done only after it works, so that a failed one can be redelivered.
    """
    handler, done = HANDLERS[name], f"deliveries/{fields['delivery']}"
    if app.bucket.get(done):
        log("Delivery repeated", delivery=fields["delivery"])
        return
    handler.handle(app, handler.event.from_fields(fields))
    app.bucket.create(done, b"")


def _sweep(app: App) -> None:
    """Queues a review of every open check, in case a webhook was lost."""
    for key in check_store.unsettled(app):
        app.later({"task": "review", "key": key})
    note_sweep(app)


def _run_with_retries(app: App, work: Callable[[], object], **about: object) -> None:
    def attempt() -> None:
        try:
            work()
        except Exception as error:
            _log_failure(app, error, **about)
            raise

    try:
        retry(attempt, pauses=_PAUSES_S, on_error=lambda error: not _is_rate_limit(error), sleep=app.sleep)
    except Exception as error:
        raise TaskFailed(type(error).__name__) from None


def _is_rate_limit(error: Exception) -> bool:
    return isinstance(error, GitHubError) and error.status in (403, 429)


def _log_failure(app: App, error: Exception, **about: object) -> None:
    log_error("Task failed", error, **about)
    if isinstance(error, GitHubError) and error.status == 401:
        app.github.forget_tokens()
