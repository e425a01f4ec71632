"""Decides what each column of a sheet or a dataset holds, from its name."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from agentci_core.redaction import excerpt
from agentci_core.suite.readers.source import SourceLocation
from agentci_core.support.errors import InputError

JSON_FIELDS = ("conversation", "turns", "context", "checks", "expected_tool_calls", "tool_mocks", "http")
TEXT_OR_JSON_FIELDS = ("tags", "rubric", "simulated_user")
CHECK_FIELDS: dict[str, tuple[dict[str, Any], str]] = {
    "contains": ({"type": "contains"}, "value"),
    "not_contains": ({"type": "contains", "negate": True}, "value"),
    "exact": ({"type": "exact"}, "value"),
    "regex": ({"type": "regex"}, "pattern"),
    "tool_called": ({"type": "tool_called"}, "tool"),
    "tool_not_called": ({"type": "tool_not_called"}, "tool"),
    "status_code": ({"type": "status_code"}, "value"),
    "max_latency_ms": ({"type": "latency"}, "max_ms"),
    "max_cost_usd": ({"type": "cost"}, "max_usd"),
}
"""For each column that is one check: the check, and the setting that the cell fills."""
FIELDS = (
    *("scenario_id", "description", "category", "difficulty", "input", "expected"),
    *("critical", "known_failing", "skip", "num_runs", "timeout"),
    *TEXT_OR_JSON_FIELDS,
    *JSON_FIELDS,
    *CHECK_FIELDS,
)
INPUT_FIELDS = frozenset(("input", "conversation", "turns", "simulated_user", "http"))
CONTEXT, LABEL, IGNORE = "context.", "label.", "ignore"
"""What a column can be apart from a field: a named part of the context, a named label, or nothing."""

INPUT_NAMES = (
    *("input", "inputs", "question", "query", "prompt", "instruction", "utterance"),
    *("user_input", "user_question", "user_query", "user_prompt", "user_message"),
)
REFERENCE_NAMES = (
    *("expected", "ground_truth", "ground_truths", "groundtruth", "ideal", "gold", "reference_outputs"),
    *(
        f"{kind}_{noun}"
        for kind in ("expected", "reference", "ground_truth", "ideal", "gold", "golden", "correct", "right", "target")
        for noun in ("answer", "answers", "output", "response", "result", "label")
    ),
)
"""Names that can only mean the right answer."""
LIKELY_REFERENCE_NAMES = ("reference", "references", "target", "targets", "answer", "answers", "solution")
"""Names that mean the right answer in a dataset, but may be an agent's own data elsewhere."""
# Groups of names for each field. The first that has a column wins: beside `ground_truth`, `answer` is an old run's.
_ALIASES: dict[str, list[Sequence[str]]] = {
    "scenario_id": [("scenario_id", "id"), ("test_id", "case_id", "test_case_id")],
    "conversation": [("conversation", "messages")],
    "input": [INPUT_NAMES, ("text", "message", "request", "problem")],
    "expected": [REFERENCE_NAMES, LIKELY_REFERENCE_NAMES[:4], ("answer", "answers"), ("solution",)],
    "expected_tool_calls": [("expected_tool_calls", "expected_tools")],
}
_KNOWN = {name: name for name in FIELDS} | {
    name: field for field, groups in _ALIASES.items() for group in groups for name in group
}
_OFTEN_MISSPELT = (*FIELDS, *INPUT_NAMES, *REFERENCE_NAMES, "reference", "answer")
_MAYBE_REFERENCE = r"(?!actual_)(\w+_)?(output|response|answer|completion|reply)s?"
_NOT_A_LABEL = (
    r"(^|_)(contains?|regexp?|expect(s|ed|ations?)?|assert(s|ions?)?|checks?|rubrics?|criteria|must|should|equals"
    r"|evaluators|threshold|keywords|forbidden|vars|contexts?|choices|options|history|system_(prompt|message)"
    r"|bans?|banned|avoid(ed)?|(in|ex)clu(de[sd]?|sions?)|prohibited|disallowed|unwanted|never|mentions?|phrases?"
    r"|(black|block|deny|stop)_?list|(required|bad|stop|no_go|blocked)_(words?|terms?|text)|do_not|don['’]?t"
    r"|(choice|option|answer)_?[a-e1-5])(_|$)|^(article|passage|paragraph|story)$"
)
"""Matches a column that was meant to be checked or sent to the agent. As a label it would silently be neither."""
_NEAR = 0.8
_MOST_NAMED = 12


@lru_cache(1024)
def plain_name(title: str) -> str:
    """Spells a title as a key: `Expected Output:` and `expectedOutput` are both `expected_output`."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]|I[Dd]\b)", "_", title.strip(" :*?"))).lower()


def field_named(title: str) -> str | None:
    """Returns the field that a title usually stands for. `Contains 2` is one more `contains`."""
    if title.strip().lower().startswith(CONTEXT):
        return CONTEXT + title.strip()[len(CONTEXT) :]
    name = plain_name(title)
    unnumbered = name.rstrip("0123456789._")
    return unnumbered if unnumbered in CHECK_FIELDS else _KNOWN.get(name)


def near_miss(title: str, known: Collection[str]) -> str | None:
    """Returns the name that `title` seems to misspell. An added word, as in `question_type`, is no misspelling."""
    import difflib  # only a sheet needs it

    name = plain_name(title[:100])
    first_words, _, last_word = name.rpartition("_")
    shorter = (first_words, name.partition("_")[2]) if last_word[1:].isalpha() else ()
    others = [each for each in known if each not in shorter]
    swapped = [each for each in others if len(each) == len(name) and sorted(each) == sorted(name)]
    return next(iter(swapped or difflib.get_close_matches(name, others, 1, _NEAR)), None)


def named(titles: Sequence[str]) -> str:
    """Lists column titles for a message."""
    titles = [title for title in titles if title]
    shown = ", ".join(f"`{excerpt(title, 40)}`" for title in titles[:_MOST_NAMED])
    return f"{shown}, ..." if titles[_MOST_NAMED:] else shown


def assign_fields(titles: Sequence[str], place: SourceLocation, chosen: Mapping[str, str] = {}) -> list[str]:
    """Returns the field of each column, or "" for one without a title. `chosen` fixes the fields of some titles."""
    fields = {title: chosen.get(title) or _fixed_field(title) for title in titles}
    names = {title: plain_name(title) for title in titles}
    for field, groups in _ALIASES.items():
        for rank, group in enumerate(groups):
            found = [title for title in fields if fields[title] is None and names[title] in group]
            is_taken = field in fields.values() or (field == "input" and rank and INPUT_FIELDS & {*fields.values()})
            if is_taken and found and field == "input" and not rank:
                raise _rest_of_input(found[0], place)
            if is_taken:
                fields |= {title: IGNORE if field == "expected" else _label(title) for title in found}
            elif len({names[title] for title in found}) > 1:
                fix = f"Keep one, or pass {_flag(field, found[0])} to `agentci import`."
                fix += " Pass it for each of them to join them." if field == "input" else ""
                raise place.error(f"Each of the columns {named(found)} could be the `{field}`.", fix)
            else:
                fields |= dict.fromkeys(found, field)
    if choices := _choice_columns([title for title in fields if fields[title] is None]):
        flags = " ".join(_flag(f"{CONTEXT}{title}", title) for title in choices[:2])
        fix = f"Name them `{CONTEXT}NAME` to give them to the agent, or pass {flags} and so on to `agentci import`."
        raise place.error(f"The columns {named(choices)} look like choices, which the agent would not see.", fix)
    has_reference = "expected" in fields.values()
    assigned = [
        known if (known := fields[title]) is not None else _own_field(title, place, has_reference) for title in titles
    ]
    repeatable = ("", IGNORE, *CHECK_FIELDS, *(["input"] if "input" in chosen.values() else []))
    for field, times in Counter(assigned).items():
        if times > 1 and field not in repeatable and not field.startswith(LABEL):
            raise place.error(f"The column `{field}` is given twice.", "Keep one of them.")
    return assigned


def _rest_of_input(title: str, place: SourceLocation) -> InputError:
    """Builds the error for a second column with an input's name, such as `input` beside `instruction`."""
    fix = f"Pass {_flag('input', title)} too, to join them. Or pass {_flag(IGNORE, title)}."
    return place.error(f"The column `{excerpt(title, 60)}` could be part of the input.", fix)


def _choice_columns(titles: Sequence[str]) -> list[str]:
    """Returns the columns `A`, `B` and so on of a multiple-choice dataset."""
    letters = {title: title.strip("(). ").lower() for title in titles}
    if not {"a", "b"} <= set(letters.values()):
        return []
    return [title for title, letter in letters.items() if len(letter) == 1]


def _fixed_field(title: str) -> str | None:
    """Returns the field of a column whose meaning does not depend on the other columns."""
    if not title:
        return ""
    if title.startswith("#") or plain_name(title) in ("note", "notes"):
        return IGNORE
    field = field_named(title)
    return None if field in _ALIASES else field


def _own_field(title: str, place: SourceLocation, has_reference: bool) -> str:
    """Makes a label of a column with an unknown name, unless that name suggests that it was meant to do more."""
    name = plain_name(title[:100])
    if meant := near_miss(title, _OFTEN_MISSPELT):
        raise _unknown(title, place, f"Did you mean `{meant}`?")
    if re.search(_NOT_A_LABEL, name):
        raise _unknown(title, place, f"Name a check's column one of {named([*CHECK_FIELDS][:6])} or `rubric`.")
    if re.fullmatch(_MAYBE_REFERENCE, name) and not has_reference:
        why = f"The column `{excerpt(title, 60)}` could hold the right answers, or those of an old run."
        rename = "Name it `expected`, or start its name with `#` to ignore it."
        raise place.error(why, f"{rename} `agentci import` takes {_flag('expected', title)} or {_flag(IGNORE, title)}.")
    return IGNORE if re.fullmatch(_MAYBE_REFERENCE, name.removeprefix("actual_")) else _label(title)


def _label(title: str) -> str:
    return LABEL + plain_name(title)


def _flag(field: str, title: str) -> str:
    value = f"{field}={excerpt(title, 60)}"
    return f"`--column {value}`" if re.fullmatch(r"[\w.=-]+", value) else f"`--column '{value}'`"


def _unknown(title: str, place: SourceLocation, hint: str) -> InputError:
    otherwise = (
        f"Name a column for the agent `{CONTEXT}NAME`, and start one to be ignored with `#`. "
        f"`agentci import` maps it with {_flag('FIELD', title)}."
    )
    return place.error(f"Unknown column `{excerpt(title, 60)}`.", f"{hint} {otherwise}")


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in re.split("[,;\n]", text) if tag.strip()]
