"""Asks for scenarios in rounds until there are enough, and saves each round however it ends."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from agentci_core.authoring.generate.plan import KINDS, CoveragePlan, RuleAssignment
from agentci_core.authoring.generate.request import (
    RULE_TAG,
    Proposal,
    draft_of,
    messages_for,
    read_proposals,
    schema_for,
)
from agentci_core.authoring.generate.rules import PolicyDocument
from agentci_core.authoring.scenario_file import ScenarioFile
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import choose_judges
from agentci_core.llm.errors import BudgetSpent, ModelError
from agentci_core.llm.models import Models
from agentci_core.model.judges import ModelRef
from agentci_core.model.suite import Suite
from agentci_core.suite.discovery import read_scenarios
from agentci_core.support.errors import EvaluationError

_PER_REQUEST = 4
_PER_ROUND = 32
_ATTEMPTS_PER_SCENARIO = 3
_MAX_EMPTY_ROUNDS = 3
_TEMPERATURE = 0.9
_NO_MODEL = (
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, start Ollama with a chat model, or pass --model. "
    "--list shows the rules without one."
)


async def choose_writing_model(suite: Suite, name: str | None) -> ModelRef:
    """Returns the named model, with its address if the config has one, or else the first judge."""
    judges = suite.config.judges
    if name:
        choices = [*(each for each in judges.models if each.model == name), ModelRef(model=name)]
    elif not (choices := await choose_judges(judges)):
        raise EvaluationError("No model is available to write scenarios.", fix=_NO_MODEL)
    require_prices(suite, choices[:1])
    return choices[0]


@dataclass
class Writer:
    """Writes generated scenarios to a file, and counts what was written and dropped."""

    policy: PolicyDocument
    file: ScenarioFile
    taken_ids: set[str]
    plan: CoveragePlan = field(init=False)
    written: int = 0
    duplicates: int = 0
    failure: ModelError | None = None
    """The model's last error. A spent budget is kept over any later one."""

    def __post_init__(self) -> None:
        """Counts the file's scenarios as coverage, so that --append continues where the last run stopped."""
        self.plan = CoveragePlan(self.policy.rules)
        for kept in read_scenarios(self.file.path) if self.file.ids else ():
            if isinstance(draft := kept.value, dict):
                tags = [str(tag) for tag in draft["tags"]] if isinstance(draft.get("tags"), list) else []
                rule_id = next((tag.removeprefix(RULE_TAG) for tag in tags if tag.startswith(RULE_TAG)), "")
                self.plan.add(rule_id, next((tag for tag in tags if tag in KINDS), ""), str(draft.get("input", "")))

    async def write(self, count: int, models: Models, model: ModelRef, progress: Callable[[int], None]) -> None:
        """Writes up to `count` scenarios. Stops early if the budget is spent or the model gives nothing new."""
        empty_rounds = 0
        while wanted := min(count - self.written, _PER_ROUND, _ATTEMPTS_PER_SCENARIO * count - self.plan.asked):
            before = self.written
            await self._round(self.plan.next(wanted), models, model)
            progress(self.written)
            empty_rounds = 0 if self.written > before else empty_rounds + 1
            if empty_rounds == _MAX_EMPTY_ROUNDS or isinstance(self.failure, BudgetSpent):
                return

    async def _round(self, assignments: list[RuleAssignment], models: Models, model: ModelRef) -> None:
        proposals: dict[RuleAssignment, Proposal] = {}

        async def ask(batch: list[RuleAssignment]) -> None:
            try:
                answered = await models.ask(
                    model,
                    messages_for(self.policy, batch, self.plan),
                    schema=schema_for(batch),
                    parse=partial(read_proposals, batch),
                    temperature=_TEMPERATURE,
                    cache_key=None,
                    role="user",
                )
                proposals.update(answered)
            except ModelError as error:
                self.failure = self.failure if isinstance(self.failure, BudgetSpent) else error

        try:
            await asyncio.gather(
                *(ask(assignments[at : at + _PER_REQUEST]) for at in range(0, len(assignments), _PER_REQUEST))
            )
        finally:
            self._save(proposals)

    def _save(self, proposals: dict[RuleAssignment, Proposal]) -> None:
        drafts = []
        for assignment in sorted(proposals, key=lambda assignment: (assignment.rule.line, assignment.number)):
            draft = draft_of(self.policy, assignment, proposal := proposals[assignment])
            if draft["scenario_id"] in self.taken_ids or not self.plan.is_new(proposal.message):
                self.duplicates += 1
                continue
            self.plan.add(assignment.rule.id, assignment.kind, proposal.message)
            drafts.append(draft)
        if drafts:
            self.file.write(drafts)
            self.written += len(drafts)
