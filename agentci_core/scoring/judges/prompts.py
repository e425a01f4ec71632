"""Writes a judge's prompt and reply schema, as a scale or as a checklist, and reads the reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agentci_core.model.judges import Judges, ModelRef
from agentci_core.model.trial import Vote
from agentci_core.redaction import excerpt

VERSION = 1
"""Part of the judges' fingerprint. Raise it with any change to what a judge must grade, its scale or its evidence.

That makes every stored baseline incomparable, so a new name for a field of the reply does not raise it.
"""

Form = Literal["score", "checklist"]

_TASK = "You grade an AI agent's answer. Judge each criterion on its own, unswayed by length or confidence. "
_REPLY = {
    "score": 'Reply in JSON: for each criterion, brief "explanation", then "score" from 0 (not met) to 1 (fully met).',
    "checklist": 'Reply in JSON: for each criterion, brief "explanation", then "met": "yes" or "no".',
}
_VERDICT: dict[Form, tuple[str, dict[str, Any]]] = {
    "score": ("score", {"type": "number", "minimum": 0, "maximum": 1}),
    "checklist": ("met", {"type": "string", "enum": ["yes", "no"]}),
}
# Providers' adapters rewrite or drop these words wherever they stand in a schema, even as a property's name.
_SCHEMA_WORD = re.compile(
    "additionalProperties|allOf|anyOf|const|default|definitions|enum|items|maximum|"
    "minimum|nullable|oneOf|properties|propertyOrdering|required|strict|type"
)
# Anthropic may refuse a request whose output has such a field, as an attempt to extract the model's reasoning.
_THINKING_WORD = re.compile("reasoning|thinking|thoughts?|trace|scratchpad|chain_of_thought", re.IGNORECASE)
_LOCAL_PROVIDERS = ("ollama/", "ollama_chat/", "lm_studio/", "llamafile/")
_PARAMETERS = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_SMALL_BILLIONS = 14
_LONGEST_REASON = 1000


@dataclass(frozen=True, slots=True)
class Question:
    """A criterion of the rubric, or a judged check."""

    name: str
    text: str
    weight: float = 1
    share_of: str = ""


def form_for(model: ModelRef, judges: Judges) -> Form:
    """Chooses the checklist for small models, which cannot place an answer on a scale but can often say yes or no."""
    if judges.prompt_form != "auto":
        return judges.prompt_form
    name = model.model.lower()
    # "1m" is a context length; no usable model has so few parameters.
    sizes = [float(n) / (1000 if unit == "m" else 1) for n, unit in _PARAMETERS.findall(name)]
    billions = max((size for size in sizes if size >= 0.1), default=None)
    small = name.startswith(_LOCAL_PROVIDERS) if billions is None else billions <= _SMALL_BILLIONS
    return "checklist" if small else "score"


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    """Returns the schema of an object that has exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


class Questionnaire:
    """One request's questions, each under a key that every provider accepts as a property's name."""

    def __init__(self, questions: Sequence[Question], form: Form) -> None:
        self._form = form
        self._questions: dict[str, Question] = {}
        for question in questions:
            self._questions[self._free_key(question.name)] = question

    def _free_key(self, name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")[:56]
        if _THINKING_WORD.fullmatch(stem):
            stem = f"{stem}_grade"
        key = stem = stem if stem[:1].isalpha() else f"criterion_{stem}"[:56].rstrip("_")
        number = 1
        while key in self._questions or _SCHEMA_WORD.fullmatch(key):
            number += 1
            key = f"{stem}_{number}"
        return key

    def messages(self, evidence: str, attachments: Sequence[dict[str, Any]] = ()) -> list[dict[str, Any]]:
        # The criteria come last, so that the agent's text never has the last word.
        criteria = "\n".join(self._line(key, question) for key, question in self._questions.items())
        text = f"{evidence}\nCriteria:\n{criteria}"
        return [
            {"role": "system", "content": _TASK + _REPLY[self._form]},
            {"role": "user", "content": [*attachments, {"type": "text", "text": text}] if attachments else text},
        ]

    def _line(self, key: str, question: Question) -> str:
        label = key if key == question.name else f"{key} ({question.name})"
        partial = f" Score the share of {question.share_of} for which this holds." if question.share_of else ""
        text = question.text + (partial if self._form == "score" else "")
        return f"- {label}: {text}" if text else f"- {label}"

    def schema(self) -> dict[str, Any]:
        field, kind = _VERDICT[self._form]
        return strict_object(
            {key: strict_object({"explanation": {"type": "string"}, field: dict(kind)}) for key in self._questions}
        )

    def read(self, reply: Any, judge: str) -> list[Vote]:
        """Returns one vote for each question, from its verdict field alone. Raises ValueError rather than guess."""
        field, _ = _VERDICT[self._form]
        votes = []
        for key in self._questions:
            entry = reply.get(key) if isinstance(reply, dict) else None
            if not isinstance(entry, dict) or field not in entry:
                raise ValueError(f'"{key}" has no "{field}"')
            reason = excerpt(str(entry.get("explanation") or ""), _LONGEST_REASON)
            votes.append(Vote(judge=judge, score=self._number(key, entry[field]), reason=reason))
        return votes

    def _number(self, key: str, verdict: Any) -> float:
        if self._form == "checklist":
            if isinstance(verdict, str) and verdict.lower() in ("yes", "no"):
                return float(verdict.lower() == "yes")
            raise ValueError(f'"met" of "{key}" must be "yes" or "no", not {excerpt(repr(verdict), 40)}')
        if type(verdict) in (int, float) and 0 <= verdict <= 1:
            return float(verdict)
        raise ValueError(f'"score" of "{key}" must be a number from 0 to 1, not {excerpt(repr(verdict), 40)}')
