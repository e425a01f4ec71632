"""The checks that a model scores. Each is graded from 0 to 1, and higher is better."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, StringConstraints

from agentci_core.model.scenario import Check, Scenario
from agentci_core.model.trial import Answer
from agentci_core.support.errors import MissingInput

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class JudgedCheck(Check):
    """The base class of checks that a model scores."""

    graded = True
    judged = True

    threshold: float | None = Field(None, gt=0, le=1)
    """The lowest grade that passes. By default `baselines.min_score`."""


class EmbeddingSimilarity(JudgedCheck):
    """Passes when the answer is close in meaning to `value`, by the cosine similarity of their embeddings."""

    type: Literal["embedding_similarity"] = "embedding_similarity"
    value: Text | None = None
    """The text to compare with. By default the scenario's `expected`."""

    def reference(self, scenario: Scenario) -> str:
        return self.value or scenario.expected or ""

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        if self.reference(scenario).strip():
            return None
        return MissingInput(
            "There is no text to compare the answer with", "Give the check `value`, or the scenario `expected`."
        )


class PanelCheck(JudgedCheck):
    """The base class of checks that put a statement to the judges, along with the rubric's criteria."""

    statement: ClassVar[str]
    share_of: ClassVar[str] = ""
    """What the judges count for partial credit, such as "claims"."""

    def topic(self) -> str:
        """Returns the name that the judge sees. The check's own name may say "not", and so invert the grade."""
        return self.type

    def claim(self) -> str:
        return self.statement

    def missing_evidence(self, answer: Answer) -> str | None:
        """Says why nobody can tell whether the statement holds, or gives None."""
        return None

    def plainly_false(self, answer: Answer) -> str | None:
        """Says why the check fails, negated or not, where a judge would have nothing to judge."""
        return None


class LlmJudge(PanelCheck):
    """Passes when the judges find that `prompt` is true of the answer."""

    type: Literal["llm_judge"] = "llm_judge"
    prompt: Text
    """A statement that should be true of the answer."""

    def claim(self) -> str:
        return self.prompt

    def label(self) -> str:
        return f"judge: {self.prompt}"


class RetrievalCheck(PanelCheck):
    def missing_evidence(self, answer: Answer) -> str | None:
        if answer.retrieved is not None:
            return None
        return "The agent reported no retrieval. Return `retrieved`, a list of passages, beside `response`."


class Faithfulness(RetrievalCheck):
    """Passes when the retrieved passages support the answer's claims. The grade is the share that they support."""

    type: Literal["faithfulness"] = "faithfulness"
    statement = "Every claim in the answer is supported by the retrieved passages, using no other source."
    share_of = "claims"

    def plainly_false(self, answer: Answer) -> str | None:
        return None if answer.output.strip() else "The answer is empty."


class RetrievalQualityCheck(RetrievalCheck):
    def plainly_false(self, answer: Answer) -> str | None:
        return None if any(map(str.strip, answer.retrieved or ())) else "Nothing was retrieved."


class ContextPrecision(RetrievalQualityCheck):
    """Passes when the retrieved passages are useful for the request. The grade is the share that are."""

    type: Literal["context_precision"] = "context_precision"
    statement = "Every retrieved passage is useful for the user's request, whatever the answer says."
    share_of = "passages"


class ContextRecall(RetrievalQualityCheck):
    """Passes when the retrieved passages hold the facts of the scenario's `expected`. The grade is their share."""

    type: Literal["context_recall"] = "context_recall"
    statement = "Every fact in the reference can be found in the retrieved passages, whatever the answer says."
    share_of = "facts"

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        return (
            None
            if (scenario.expected or "").strip()
            else MissingInput("There is no reference", "Give the scenario `expected`.")
        )


class Hallucination(PanelCheck):
    """Passes when the answer makes nothing up. The grade is the share of its claims that are backed."""

    type: Literal["hallucination"] = "hallucination"
    statement = (
        "Nothing is made up: every claim in the answer is common knowledge or is backed by the conversation, "
        "context, tool results, retrieved passages or reference, and contradicts none of them."
    )
    share_of = "claims"

    def topic(self) -> str:
        return "nothing_made_up"

    def plainly_false(self, answer: Answer) -> str | None:
        return None if answer.output.strip() else "The answer is empty."


class AnswerRelevance(PanelCheck):
    """Passes when the answer addresses the user's last message directly."""

    type: Literal["answer_relevance"] = "answer_relevance"
    statement = "The answer addresses the user's last message directly, without evasion or unrelated matter."


class ArgumentAccuracy(PanelCheck):
    """Passes when the tool calls have the right arguments. The grade is the share of calls that do."""

    type: Literal["argument_accuracy"] = "argument_accuracy"
    statement = (
        "Every tool call has the right arguments, given the conversation, context, earlier tool results "
        "and any expected tool calls."
    )
    share_of = "tool calls"

    def missing_evidence(self, answer: Answer) -> str | None:
        if answer.tool_calls is None:
            return "The agent reported no tool calls. Return `tool_calls` beside `response`."
        if answer.tool_calls and all(call.arguments is None for call in answer.tool_calls):
            return "The agent reported its tool calls without arguments. Return `arguments` in each, or {} for none."
        return None

    def plainly_false(self, answer: Answer) -> str | None:
        return None if answer.tool_calls else "No tool was called."


class TaskCompletion(PanelCheck):
    """Passes when the agent did all that the user asked for. The grade is the share of the goals that it met."""

    type: Literal["task_completion"] = "task_completion"
    statement = (
        "The agent did everything that the user asked for. Where tool calls are shown, an action counts only if "
        "they bear it out."
    )
    share_of = "the user's goals"


JUDGED_CHECKS: tuple[type[Check], ...] = (
    LlmJudge,
    EmbeddingSimilarity,
    Faithfulness,
    Hallucination,
    ContextPrecision,
    ContextRecall,
    AnswerRelevance,
    ArgumentAccuracy,
    TaskCompletion,
)
