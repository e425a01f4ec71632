"""Lists what must be the same on every machine, if their trials are to count as one run's."""

import json
import os

from agentci_core.engine.session import Session
from agentci_core.model.shard import Plan
from agentci_core.model.suite import Suite
from agentci_core.suite.fingerprint import digest
from agentci_core.support.git import Repo

Terms = dict[str, str]

# Each stays the same when a job is run again.
_CI_RUN = ("GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILDKITE_BUILD_ID")
# A machine's own affair, or part of the scenarios' fingerprints.
_FREE = {"name", "agent_python", "concurrency", "scenarios_path", "checks"}


def local_terms(session: Session) -> Terms:
    """Gives the terms that a machine knows without a plan. Settings are digests, since one may hold a secret."""
    suite, header, infos = session.suite, session.header, session.infos
    settings = suite.config.model_dump(mode="json", exclude=_FREE)
    del settings["judges"]["concurrency"]
    terms = {"suite": suite.name, "job": header.kind, "commit": header.commit or "none"}
    if run := next(filter(None, map(os.environ.get, _CI_RUN)), None):
        terms["CI run"] = run
    root = json.dumps(str(suite.root))[1:-1]
    terms |= {f"`{key}`": digest(json.dumps(value).replace(root, "")) for key, value in settings.items()}
    return terms | {
        "set of scenarios": digest(
            sorted(
                (i.scenario_id, i.fingerprint, i.critical, i.tags, i.known_failing or "", i.num_runs or 0)
                for i in infos
            )
        ),
        "panel of judges": digest(sorted({(i.judges or "", i.user_model or "") for i in infos})),
        "uncommitted code": _uncommitted(suite, session),
    }


def plan_terms(plan: Plan) -> Terms:
    """Gives the terms that the plan sets."""
    # The id alone will not do: `baseline set` makes another baseline of the same run.
    baseline = f"{plan.baseline.run_id}/{digest(plan.baseline.model_dump_json())[:8]}" if plan.baseline else "none"
    return {"plan": plan.plan_id or "none", "baseline": baseline, "base commit": plan.against or "none"}


def _uncommitted(suite: Suite, session: Session) -> str:
    """Digests the changes to tracked files, and the agent's own files, which git may not know."""
    config, repo = suite.config, Repo.find(suite.root)
    changes = repo.run("diff-index", "--patch", "--full-index", "HEAD") if repo and session.header.dirty else ""
    named = [config.agent_entry, config.own_model and config.own_model.system_prompt]
    if not session.header.commit:  # in a repository the command may be a binary that each machine builds
        named += config.agent_program
    # Unlike Path.is_file, this takes a word that is too long to be a path.
    files = [suite.root / name for name in named if name and os.path.isfile(suite.root / name)]  # noqa: PTH113
    return digest([changes, *(file.read_bytes().hex() for file in files)])
