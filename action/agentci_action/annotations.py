"""Marks on the lines that matter. They need no token, so forks get them too."""

from pathlib import Path

from agentci_action.commands import annotate
from agentci_action.outcome import Outcome
from agentci_action.triggers import relative
from agentci_core.errors import AgentCIError
from agentci_core.git import Repo
from agentci_core.github.annotations import Annotation, annotation, annotations_of

_SHOWN = 10
"""How many of each level the runner shows for a step."""


def annotate_outcome(outcome: Outcome) -> None:
    for mark in [*marks_of(outcome), *(annotations_of(outcome.run, _SHOWN) if outcome.run else [])]:
        _print(mark)


def annotate_error(error: AgentCIError) -> None:
    _print(_error_mark(error))


def marks_of(outcome: Outcome) -> list[Annotation]:
    """All but those of its run."""
    marks = [_error_mark(outcome.error)] if outcome.error else []
    if outcome.skipped:
        marks.append(annotation("notice", "AgentCI skipped this run", outcome.skipped))
    return marks + [annotation("warning", "AgentCI", warning) for warning in outcome.warnings]


def _error_mark(error: AgentCIError) -> Annotation:
    path = Path(error.file or "").resolve()
    repo = Repo.find(path) if path.is_file() else None  # it may be a store's address
    file = relative(path, repo.root) if repo else None
    return annotation("error", "AgentCI could not evaluate", str(error), file, error.line)


def _print(mark: Annotation) -> None:
    annotate(mark.level, mark.title, mark.message, mark.file, mark.line)
