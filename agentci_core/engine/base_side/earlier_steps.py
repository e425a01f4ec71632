"""What a GitHub job did before AgentCI. A container or database made from the head leaves no trace later."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentci_core.engine.base_side.errors import BaseUnusable
from agentci_core.errors import InputError
from agentci_core.suite.readers.source import read_text
from agentci_core.suite.readers.yaml_text import read_yaml

_RUNS_AGENTCI = re.compile(r"agentci/action|\bagentci (eval|merge)\b|(^|/)action/host\b|^\./$")
_PREPARING_ACTION = re.compile(
    r"actions/(checkout|cache|upload-artifact)[@/]|[^@]*\bsetup\b|aws-actions/configure|google-github-actions/auth|azure/login"
)
_INSTALLING_COMMAND = re.compile(
    r"(sudo )?((python[\d.]* -m |uv |\S*/)?pip[\d.]* install|pipx install|python[\d.]* -m venv"
    r"|uv (sync|venv|python|tool)|(poetry|pdm|pipenv|bundle|composer|pnpm|yarn|bun) install|npm (ci|install)"
    r"|corepack|apt(-get)?|git|echo|exit|mkdir|cd|set|(source|\.) \S*/activate|agentci)\b"
)
_TRUST = "If the agent calls nothing that it sets up, set `baselines.trust_earlier_steps`."


def refuse_earlier_steps(root: Path) -> None:
    for file in sorted((root / ".github/workflows").glob("*.y*ml")):
        if suspect := _first_suspect(file):
            why = f"{file.name} runs `{suspect}` before AgentCI, which may set up something from the head's code."
            raise BaseUnusable(f"{why} {_TRUST}")


def _first_suspect(file: Path) -> str | None:
    text = None
    try:
        text = read_text(file)
        return next(_suspects(read_yaml(text, file.name)[0].value["jobs"]), None)
    except (LookupError, TypeError, AttributeError):
        return None  # GitHub does not run it either
    except InputError as error:  # GitHub reads some files that AgentCI does not
        if text is None or "agentci" in text.lower():
            raise BaseUnusable(f"A workflow that may run AgentCI cannot be read. {error}\n  {_TRUST}") from error
        return None


def _prepares(step: dict[str, Any]) -> bool:
    """Of artifacts, only a sharded run's own are safe: any other may be a build of the head."""
    inputs = step.get("with") or {}
    name = str(inputs.get("name") or inputs.get("pattern"))
    fetches_shards = step["uses"].startswith("actions/download-artifact@") and name.startswith("agentci-shards")
    return fetches_shards or bool(_PREPARING_ACTION.match(step["uses"]))


def _only_agentci(job: dict[str, Any]) -> bool:
    """Such as the job that finds a fork's approved commit, which has no code to build."""
    steps = job.get("steps", [])
    return len(steps) == 1 and bool(_RUNS_AGENTCI.search(str(steps[0].get("uses"))))


def _runs_a_shard(job: dict[str, Any]) -> bool:
    """Under the App it has an environment, and yet deploys nothing. Its steps are looked at in their turn."""
    steps = job.get("steps", [])
    return any(_RUNS_AGENTCI.search(str(step.get("uses"))) and "shard" in (step.get("with") or {}) for step in steps)


def _suspects(jobs: dict[str, Any]) -> Iterator[str]:
    for job in jobs.values():
        steps = job.get("steps", [])
        gates = [at for at, step in enumerate(steps) if _RUNS_AGENTCI.search(str(step.get("uses") or step.get("run")))]
        if not gates or (steps[gates[-1]].get("with") or {}).get("fork") == "comment":  # which runs no agent
            continue
        needs = job.get("needs", [])
        for name in [needs] if isinstance(needs, str) else needs:
            if _only_agentci(jobs[name]):
                continue
            deploys = "environment" in jobs[name] and not _runs_a_shard(jobs[name])
            if deploys or f"needs.{name}.outputs" in str([steps, job.get("env"), job.get("services")]):
                yield f"the job {name}"
        for at, step in enumerate(steps[: gates[-1] + 1]):
            if "uses" in step and at not in gates and not _prepares(step):
                yield step["uses"]
            commands = re.split(r"\n|&&?(?!\d)|;|\|\|?", str(step.get("run", "")).replace("\\\n", " "))
            for command in filter(None, map(str.strip, commands)):
                if not (command.startswith("#") or _INSTALLING_COMMAND.match(command) or _RUNS_AGENTCI.search(command)):
                    yield command
