"""Lists every way in which a check ends. Only reports and `triggers.paths` can make it pass."""

from collections.abc import Collection

from agentci_app.checks.check import CheckEnding
from agentci_core.github.checks import Conclusion
from agentci_core.github.dispatch import SuiteReport
from agentci_core.report.escaping import prose
from agentci_core.support.text import one_line

_AGAIN = "Press **Re-run** on this check to try again."
_WORST_FIRST: dict[str, Conclusion] = {"fail": "failure", "error": "failure", "pass": "success", "skipped": "skipped"}

NOT_TRIGGERED = CheckEnding(
    conclusion="skipped", title="Skipped", why="No changed file is a suite's own or matches its `triggers.paths`."
)
NEEDS_APPROVAL = CheckEnding(
    conclusion="action_required",
    title="Not evaluated: this commit needs approval",
    why="It comes from a fork or from Dependabot, and evaluating it **gives its code the workflow's secrets**. If you "
    "have write access, read the whole change and then press **Approve and run**. A new push needs a new approval.",
)
SUPERSEDED = CheckEnding(
    conclusion="cancelled",
    title="Not evaluated: superseded",
    why="The pull request has another commit or base, was closed, or left the merge queue.",
    superseded=True,
)
CONFLICT = CheckEnding(
    conclusion="failure", title="Not evaluated: merge conflict", why="Resolve the conflict with the base, and push."
)
NEVER_STARTED = CheckEnding(
    conclusion="failure",
    title="Not evaluated: the run never started",
    why=f"GitHub took the dispatch, but shows no run with this check in its `run-name`. {_AGAIN}",
)


def reported(reports: Collection[SuiteReport]) -> CheckEnding:
    """Ends a check with the worst verdict among its suites."""
    worst = min(reports, key=lambda report: list(_WORST_FIRST).index(report.verdict))
    title = worst.title if len(reports) == 1 else f"{worst.suite or worst.config}: {worst.title}"
    return CheckEnding(conclusion=_WORST_FIRST[worst.verdict], title=one_line(title, 200))


def unreported(run_conclusion: str | None) -> CheckEnding:
    """Ends a check whose run gave no report.

    It fails even if GitHub calls the run a success, as when the step was skipped.
    """
    kept: dict[str | None, Conclusion] = {"cancelled": "cancelled", "timed_out": "timed_out"}
    return CheckEnding(
        conclusion=kept.get(run_conclusion, "failure"),
        title="Not evaluated: the run ended without a verdict",
        why=f"The run's conclusion was {prose(str(run_conclusion))}, and not every suite had reported. {_AGAIN}",
    )


def timed_out(minutes: int) -> CheckEnding:
    why = f"Wait for a free runner, or raise the stack's `TimeoutMinutes`. {_AGAIN}"
    return CheckEnding(conclusion="timed_out", title=f"Not evaluated: no verdict after {minutes} minutes", why=why)


def misconfigured(why: str) -> CheckEnding:
    return CheckEnding(
        conclusion="failure", title="Not evaluated: the set-up is wrong", why=f"{prose(why)}\n\n{_AGAIN}"
    )


def shared_with(pull: int | None) -> CheckEnding:
    """Holds back a pass while another pull request or merge group with the same commit has not passed."""
    other = f"#{pull}" if pull else "a merge group"
    why = (
        f"Nothing blocks here, but {other} has the same head commit and has not passed, and GitHub shows one check for "
        "a commit. Once that has passed or is closed, press **Re-run** if this is still red."
    )
    return CheckEnding(conclusion="failure", title=f"Waiting for {other}, which has the same commit", why=why)
