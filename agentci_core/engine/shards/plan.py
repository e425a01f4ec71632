"""Pins the baseline, so that one which lands while the shards start changes nothing."""

from base64 import b64decode, b64encode
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from agentci_core.baselines import replay_file
from agentci_core.baselines.lookup import Lookup
from agentci_core.model.shard import Plan
from agentci_core.model.suite import Suite
from agentci_core.redaction.stored import redact_stored
from agentci_core.runs.log import new_run_id
from agentci_core.storage.documents import Unreadable, check_version, decode, validate
from agentci_core.support.errors import EvaluationError
from agentci_core.support.files import write_atomically
from agentci_core.support.git import Repo
from agentci_core.support.units import at_commit

_AGAIN = "Make the plan again, then run every shard with it."


def make_plan(suite: Suite, lookup: Lookup, against: str | None = None, *, shared: bool = True) -> Plan:
    """Pins a lookup. A plan that is not `shared` is one shard's own, and has no id."""
    recordings = lookup.read_recordings() if suite.config.replay else None
    return Plan(
        plan_id=new_run_id() if shared else None,
        suite=suite.name,
        commit=_head(suite),
        against=against,
        baseline=lookup.baseline,
        origin=lookup.origin,
        notes=lookup.notes,
        missing=lookup.missing,
        recordings=b64encode(recordings or b"").decode(),
    )


def describe_plan(plan: Plan) -> str:
    origin = plan.origin
    which = (
        f"the baseline from run {origin.run_id}{at_commit(origin.commit, origin.dirty)}" if origin else "no baseline"
    )
    return " ".join([f"The shards of {plan.suite} will use {which}.", *plan.notes])


def lookup_of(plan: Plan) -> Lookup:
    return Lookup(plan.baseline, plan.origin, plan.notes, plan.missing, partial(_recordings, plan))


def _recordings(plan: Plan) -> bytes | None:
    with suppress(ValueError):  # it is not Base64
        return replay_file.read(plan.baseline, lambda *_: b64decode(plan.recordings)) if plan.baseline else None
    return None


def write_plan(plan: Plan, path: Path) -> None:
    # The recordings are added after masking, which would take parts of them for secrets.
    content = to_json(decode(redact_stored(plan.to_json())) | {"recordings": plan.recordings})
    try:
        write_atomically(path, content)
    except OSError as error:
        raise EvaluationError(f"The plan cannot be written: {error.strerror}.", file=path) from error


def read_plan(path: Path, suite: Suite) -> Plan:
    """Reads a plan, and refuses one of another suite or commit."""
    try:
        check_version(data := decode(path.read_bytes()))
        plan = validate(Plan, data)
    except OSError as error:
        fix = "Check that the job which makes the plan succeeded, and that this one fetched its file."
        raise EvaluationError(f"The plan cannot be read: {error.strerror}.", file=path, fix=fix) from error
    except Unreadable as error:
        raise EvaluationError(f"This is not a plan: {error}.", file=path, fix=error.fix or _AGAIN) from None
    if (plan.suite, plan.commit) != (suite.name, head := _head(suite)):
        planned, here = (f"{n!r}{at_commit(c, False)}" for n, c in ((plan.suite, plan.commit), (suite.name, head)))
        raise EvaluationError(f"This plan is for {planned}, and this is {here}.", file=path, fix=_AGAIN)
    return plan


def _head(suite: Suite) -> str | None:
    repo = Repo.find(suite.root)
    return repo.commit() if repo else None
