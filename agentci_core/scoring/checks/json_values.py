"""Reading and comparing JSON values, where `true` is not 1."""

import json
from typing import Any, NoReturn


def refuse_constant(constant: str) -> NoReturn:
    """Python would read NaN and Infinity."""
    raise ValueError(f"{constant} is not a JSON value")


def parse_answer(output: str) -> Any:
    """Raises ValueError with a fact about the answer."""
    try:
        return json.loads(output, parse_constant=refuse_constant)
    except ValueError as error:
        cause = "it is in a Markdown code fence" if output.lstrip().startswith("```") else error
        raise ValueError(f"The answer is not JSON: {cause}") from None


def equal(wanted: Any, actual: Any) -> bool:
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(equal(part, actual[key]) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(wanted) == len(actual) and all(map(equal, wanted, actual))
    return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)
