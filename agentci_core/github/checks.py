"""Opens and completes check runs. Each function reads before it writes, since a failed write may have taken effect."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from agentci_core.github.annotations import Annotation
from agentci_core.github.rest import GitHubError, Rest

NAME = "AgentCI"
MAX_SUMMARY_BYTES = 65_535
Conclusion = Literal["success", "skipped", "failure", "cancelled", "timed_out", "action_required"]
_BATCH = 50
_LEVELS = {"error": "failure", "warning": "warning", "notice": "notice"}


def check_runs_on(rest: Rest, app_id: int, commit: str) -> Iterator[Any]:
    """Yields all of the App's check runs on a commit, earlier attempts included."""
    return rest.each(f"/commits/{commit}/check-runs", "check_runs", check_name=NAME, app_id=app_id, filter="all")


def open_check_run(rest: Rest, app_id: int, commit: str, external_id: str) -> int:
    """Returns the id of the check run with this `external_id`, and creates it if there is none."""
    runs = check_runs_on(rest, app_id, commit)
    run = next((run for run in runs if run["external_id"] == external_id), None) or rest.post(
        "/check-runs", {"name": NAME, "head_sha": commit, "external_id": external_id, "status": "in_progress"}
    )
    return int(run["id"])


def complete_check_run(
    rest: Rest,
    check_run_id: int,
    conclusion: Conclusion,
    output: dict[str, str],
    annotations: Sequence[Annotation],
    **fields: Any,
) -> None:
    """Sends a check run's output, annotations and conclusion, unless it is complete already.

    GitHub appends annotations, so only those that it does not have yet are sent. The conclusion goes with the last
    batch.
    """
    path = f"/check-runs/{check_run_id}"
    shown = rest.get(path)
    if shown["status"] == "completed":
        return
    left = [_as_json(mark) for mark in annotations[shown["output"]["annotations_count"] :]]
    ending = {"status": "completed", "conclusion": conclusion, **fields}
    try:
        while len(left) > _BATCH:
            rest.patch(path, {"output": output | {"annotations": left[:_BATCH]}})
            left = left[_BATCH:]
        rest.patch(path, ending | {"output": output | {"annotations": left}})
    except GitHubError as error:
        if error.status != 422 or not left:
            raise
        rest.patch(path, ending | {"output": output})  # a refused annotation must not hold up the verdict


def _as_json(mark: Annotation) -> dict[str, Any]:
    return {
        "path": mark.file,
        "start_line": mark.line or 1,
        "end_line": mark.line or 1,
        "annotation_level": _LEVELS[mark.level],
        "title": mark.title,
        "message": mark.message or mark.title,
    }
