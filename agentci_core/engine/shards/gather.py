"""Reads the shards' files, and refuses any set but all the shards of one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentci_core.engine.shards.terms import Terms, plan_terms
from agentci_core.errors import EvaluationError, InputError
from agentci_core.model.run import Run
from agentci_core.model.shard import Handover, Plan, Shard
from agentci_core.model.shelf import Shelf
from agentci_core.report.text import shell_command
from agentci_core.report.units import listed
from agentci_core.store.runs import read_run

_READABLE = {"suite", "job", "commit", "CI run", "plan", "baseline", "base commit", "number of shards"}
_AGAIN = "Run each of those shards again, and merge the files of one run, each once."
_ADVICE = {
    "baseline": "Pin one baseline for all shards with `agentci plan`.",
    "panel of judges": "Name the judges in `judges.models`, or give every job the same keys.",
    "uncommitted code": "The tracked files and the agent's own must be the same on every machine.",
}


@dataclass(frozen=True)
class Part:
    """A finished shard."""

    file: str
    run: Run
    shard: Shard
    handover: Handover

    def __str__(self) -> str:
        return f"Shard {self.shard} ({self.file})"


def gather(root: Path, names: Sequence[str], plan: Plan | None = None) -> list[Part]:
    """Each name is a file or a run's id. With a `plan`, the shards must have been run with it."""
    parts, faults, shelf = [], [], Shelf()
    for name in names:
        try:
            run = read_run(root, name, shelf)
        except InputError as error:
            faults.append(f"{name}: {error.why}")
            continue
        if run.shard is None:
            faults.append(f"{name} is a whole run, not a shard.")
        elif run.handover is None:
            faults.append(f"Shard {run.shard} ({name}) is unfinished: it was stopped, or is still going.")
        else:
            parts.append(Part(name, run, run.shard, run.handover))
    if faults or not parts:
        raise _refusal(faults or ["There is no shard's file: all shards are missing."])
    parts.sort(key=lambda part: part.shard.number)
    if plan:
        require_terms(parts, plan_terms(plan), "the plan")
    # The commonest value counts as right, and of two the newest: a leftover is older.
    newest_first = sorted(parts, key=lambda part: part.run.run_id, reverse=True)
    keys = dict.fromkeys(key for part in parts for key in part.handover.terms)
    usual = {key: Counter(_term(part, key) for part in newest_first).most_common(1)[0][0] for key in keys}
    require_terms(parts, usual, "the other shards")

    of = parts[0].shard.of
    for number in range(1, of + 1):
        files = [part.file for part in parts if part.shard.number == number]
        if len(files) != 1:
            faults.append(f"Shard {number}/{of} is " + (f"repeated: {listed(files)}." if files else "missing."))
    if faults:
        raise _refusal(faults)
    return parts


def require_terms(parts: Sequence[Part], terms: Terms, whose: str) -> None:
    faults, fixes = [], [_AGAIN]
    for part in parts:
        if unlike := [key for key, value in terms.items() if _term(part, key) != value]:
            told = [f"{k} ({_term(part, k)}, not {terms[k]})" if k in _READABLE else k for k in unlike]
            faults.append(f"{part} is foreign: it differs from {whose} in {listed(told)}.")
            fixes += [_ADVICE[key] for key in unlike if key in _ADVICE]
            if any(key.startswith("`") for key in unlike):
                fixes.append(f"Give every step the same flags. A shard had: {shell_command(part.run.command)}")
    if faults:
        raise _refusal(faults, " ".join(dict.fromkeys(fixes)))


def joined_plan(parts: Sequence[Part]) -> Plan:
    """The plan that the shards used, with the baseline of all their scenarios."""
    plan = parts[0].handover.plan
    baselines = [part.handover.plan.baseline for part in parts]
    pools = {name: pool for some in baselines if some for name, pool in some.scenarios.items()}
    return plan.model_copy(update={"baseline": plan.baseline and plan.baseline.model_copy(update={"scenarios": pools})})


def _term(part: Part, key: str) -> str:
    return part.handover.terms.get(key, "none")


def _refusal(faults: Sequence[str], fix: str = _AGAIN) -> EvaluationError:
    return EvaluationError("\n  ".join(["The shards cannot be merged, so there is no verdict.", *faults]), fix=fix)
