"""Compares the checkout with its base commit, for a pull request, a merge group or a branch. It saves no baseline."""

from collections.abc import Sequence
from pathlib import Path

from agentci_action import git_history, policy, running, sharding
from agentci_action.acceptances import decide
from agentci_action.context import ActionContext
from agentci_action.outcome import StepResult
from agentci_core.baselines.lookup import Lookup, look_up
from agentci_core.baselines.store import open_store
from agentci_core.engine.base_commit import checkout
from agentci_core.engine.change import change_from_base, keep_critical
from agentci_core.engine.evaluate import Evaluate
from agentci_core.engine.older_commit import Base
from agentci_core.github import triggers
from agentci_core.github.events import MergeGroup, PullRequest
from agentci_core.model.acceptance import Acceptance, Blocked
from agentci_core.model.run import Note, NoteKind, Run
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.suite.base_suite import BaseSuite, find_base_suite
from agentci_core.suite.load import load_suite
from agentci_core.support.git import Repo

_MERGED_SINCE = (
    "Other commits were merged after this baseline. If one of them is to blame, run this job again once the base "
    "commit has a baseline of its own."
)


async def compare_with_base(context: ActionContext, repo: Repo, head: Suite, commit: str) -> StepResult:
    """Evaluates the suite `head` against the baseline of `commit`, under that commit's policy."""
    changed = git_history.changed_files(repo, commit)
    # The tree outlives the run, because a critical scenario's schema or Python check is read from it.
    with checkout(repo, commit) as tree:
        found = find_base_suite(head, repo.root, tree, changed, context.moved_from)
        base, warnings = found.suite, _what_is_missing(found)
        suite = load_suite(head.config_file, policy.overrides(base, head), tests=head.tests) if base else head
        change = change_from_base(suite, found)
        if base is not None:
            warnings += [*policy.config_changes(head, base), *(change.notes if change else ())]
            suite = keep_critical(suite, base)
            skippable = isinstance(context.event, PullRequest | MergeGroup) and not warnings
            if skippable and not triggers.triggered(suite, repo.root, changed, triggers.own_files(base, tree)):
                return StepResult(suite=suite.name, skipped=triggers.not_triggered(suite))

        base_root = base.root if base else tree / suite.root.relative_to(repo.root)
        lookup = sharding.pinned(context, suite, lambda: _look_up(repo, suite, commit, base_root))
        if not context.decides:
            return await running.run_part(context, repo, suite, "eval", cache_folder(context))
        # A commit is never its own base, since it would excuse every failure as drift.
        may_run_base = context.run_base and suite.config.baselines.run_base is not False and commit != repo.commit()

        async def run_trials(acceptances: Sequence[Acceptance], blocked: Blocked | None, finished: Run | None) -> Run:
            mode = Evaluate(
                base=Base(repo, commit, own_environment=context.in_container) if may_run_base else None,
                change=change,
                pull_request=context.event.number if isinstance(context.event, PullRequest) else None,
                notes=warnings,
                acceptances=acceptances,
                blocked=blocked,
                finished=finished,
            )
            return (await running.run(context, repo, suite, lookup, mode, cache_folder(context))).run

        run = await decide(context, repo, suite.name, commit, run_trials)
    base_was_tried = any(result.base_trials for result in run.scenarios)
    run = run.without_notes(NoteKind.BASELINE_BEHIND)  # a run that is decided again may have it
    if run.verdict is Verdict.FAIL and not base_was_tried and lookup.origin and lookup.origin.commits_behind:
        run = run.with_notes(last=[Note(_MERGED_SINCE, NoteKind.BASELINE_BEHIND)])
    return StepResult(suite=suite.name, run=run, warnings=warnings)


def _what_is_missing(base: BaseSuite) -> list[str]:
    if base.absent:
        return ["This suite is new, so it uses its own policy."]
    if base.suite is None:
        return [f"The base commit's config cannot be read, so this change uses its own policy. {base.problem}"]
    unread = "The base commit's scenarios cannot be read, so changes to them are worked out from the baseline."
    return [f"{unread} {base.problem}"] if base.problem else []


def cache_folder(context: ActionContext) -> Path | None:
    """Returns the folder for this job's cache, if it may have one.

    It is outside the checkout and serves one pull request, whose code can write there. A dispatched run and a fork's
    run have none, since GitHub would store their cache as the default branch's, which every run may read.
    """
    if isinstance(context.event, PullRequest) and context.temp and not (context.check or context.fork):
        return context.temp / "agentci-cache" / f"pr-{context.event.number}"
    return None


def _look_up(repo: Repo, suite: Suite, commit: str, base_root: Path) -> Lookup:
    """Finds the base commit's baseline. A local store is read from the base's files, never from the change's."""
    return look_up(open_store(running.store_kind(suite), base_root, repo), suite, git_history.ancestry(repo, commit))
