"""The errors that say why a model gave no answer."""

from agentci_core.redaction import redact
from agentci_core.support.errors import EvaluationError


class ModelError(EvaluationError):
    """A model could not answer, which says nothing about the agent. The message is safe to show."""

    def __init__(self, why: str) -> None:
        super().__init__(redact(why))


class SetUpWrongly(ModelError):
    """A model cannot be called as it is configured. The message is the `problem` and then the `advice`."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem} {advice}")
        self.problem, self.advice = redact(problem), redact(advice)


class WrongRequest(ModelError):
    """The provider refused this request as it stands: it is too long, say."""


class TooLargeForAccount(ModelError):
    """The prompt and the room for the reply together exceed the account's limit or credit."""


class BudgetSpent(ModelError):
    """The call was not made, because it might have taken the run past `budget_usd`."""
