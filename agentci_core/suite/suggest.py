"""Suggests what the user meant by an unknown name."""

from collections.abc import Collection

# What other tools call the same thing.
_SYNONYMS = {
    "scenario_id": ("id", "name"),
    "input": ("prompt", "question", "query"),
    "conversation": ("messages",),
    "context": ("vars",),
    "expected": ("expected_output", "reference", "answer"),
    "checks": ("assert", "assertions", "evaluators"),
    "passing_threshold": ("threshold",),
    "threshold": ("min_score", "passing_threshold"),
    "arguments": ("args",),
    "result": ("returns", "return", "return_value", "response", "output"),
    "error": ("raises", "raise", "throws"),
    "order": ("mode", "match"),
    "valid_arguments": ("tool_args_valid", "valid_tool_args", "valid_tool_calls", "tool_schema", "tool_arguments"),
    "ignore_case": ("case_sensitive", "case_insensitive"),
    "value": ("expected", "equals", "text"),
    "exact": ("equals",),
    "concurrency": ("workers", "max_concurrency"),
    "agent_entry": ("agent",),
}
_MOST_LISTED = 25


def nearest(word: str, known: Collection[str]) -> str | None:
    """Returns the name in `known` that `word` is a synonym or a misspelling of, if there is one."""
    word = word[:100].lower()
    by_lower_case = {name.lower(): name for name in known}
    matches = [name for name, synonyms in _SYNONYMS.items() if word in synonyms and name in known]
    import difflib  # only a mistake needs it

    matches += [by_lower_case[match] for match in difflib.get_close_matches(word, by_lower_case, 1)]
    return matches[0] if matches else None


def suggest(word: str, known: Collection[str]) -> str:
    """Writes the fix for an unknown name: the nearest of `known`, or else a list of them."""
    if meant := nearest(word, known):
        return f"Did you mean `{meant}`?"
    names = sorted(known)
    return f"Use one of: {', '.join(names[:_MOST_LISTED])}{', ...' if len(names) > _MOST_LISTED else '.'}"
