"""Finds the numbers that a text states. Digits in a date, a time, a version or an id state none."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import Literal

from agentci_core.scoring.checks.reading import json_document, leaves, plain

DecimalMark = Literal[".", ","]

_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "bn": 9}
_SCALES |= {"trillion": 12, "m": 6, "b": 9, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8}
_CURRENCY = "[$€£¥₹₩]"
_TOKEN = re.compile(
    rf"""
    (?P<no_number>
        https?://\S+ | (?<=[^\s\[])[ ]?\[\d{{1,3}}\]  # a link, a citation
        | \b\d{{4}}-\d\d-\d\d(?:T[\d:.+Z-]*+)? | \d++(?:-\d++){{2,}}+ | \d++(?:/\d++){{2,}}+ | \d++(?::\d\d)++
        | (?<![A-Za-z])[A-Za-z]++[-_]?\d[A-Za-z\d_]*+(?:[-.]\d++)*+  # an id or a version
        | \d++(?:(?:st|nd|rd|th)\b|[⁰¹²³⁴⁵⁶⁷⁸⁹¼½¾]|\^-?\d++|(?![eE]\d{{1,3}}\b)[A-Za-z]++\d[A-Za-z\d]*+)
    )
    | (?P<minus>(?<![A-Za-z\d%)-])-{_CURRENCY}?|(?<![\d)][ ])\b(?i:minus|negative)[ ]{_CURRENCY}?)?
      (?P<digits>
        [1-9]\d{{0,2}}(?:[ ']\d{{3}}(?!\d))++(?:[.,]\d++)? | \d++(?:[.,]\d++)*+ | (?<![\w.])\.\d++
      )
      (?: /(?P<divisor>\d{{1,9}})(?!\d) | [eE](?P<exponent>[-+]?\d{{1,3}})\b )?
      (?P<scale>[ ](?i:hundred|thousand|lakh|crore|[mb]illion|trillion)\b|(?:[kKMB]|bn)\b|[千万萬億亿])?
    """,
    re.VERBOSE,
)
_DECORATION = re.compile(r"(?<=\d)(?:\{(,)\}|\\,)(?=\d)|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|Rs)(?=\d)")  # LaTeX, money
_LIST_MARKER = re.compile(r"^[ \t*#]*+\d{1,3}[.)](?=[ *])", re.MULTILINE)
_GROUPED = re.compile(r"(?!0)\d{1,3}(?:,\d{3})++|(?!0)\d{1,2}(?:,\d\d(?=,))++,\d{3}")  # the second is India's way
_MOST_DIGITS = 400
ARITHMETIC = Context(prec=2 * _MOST_DIGITS, traps=[])


def numbers_in(output: str, decimal_mark: DecimalMark) -> Iterator[Decimal]:
    """Yields each number in prose or JSON. `decimal_mark` only settles forms such as 1,234 and 1.234."""
    document = json_document(output, parse_int=ARITHMETIC.create_decimal, parse_float=ARITHMETIC.create_decimal)
    for value in [output] if document is None else leaves(document):
        if isinstance(value, Decimal):
            yield value
        elif isinstance(value, str):
            yield from _in_prose(plain(value), decimal_mark)


def _in_prose(text: str, decimal_mark: DecimalMark) -> Iterator[Decimal]:
    text = _DECORATION.sub(r"\1", text)
    without_markers, markers = _LIST_MARKER.subn("", text)
    for token in _TOKEN.finditer(without_markers if markers > 1 else text):
        if token["no_number"] or len(token["digits"]) > _MOST_DIGITS:
            continue
        power = int(token["exponent"] or 0) + _SCALES.get((token["scale"] or "").strip().lower(), 0)
        for place, digits in enumerate(_read_separators(token["digits"], decimal_mark)):
            number = ARITHMETIC.divide(Decimal(f"{digits}e{power}"), int(token["divisor"] or 1))
            if number.is_finite():
                yield number.copy_negate() if token["minus"] and not place else number


def _read_separators(digits: str, decimal_mark: DecimalMark) -> list[str]:
    """Rewrites digits with no separator but a decimal point. A list such as 1,2,3 gives several, and 1.2.3 none."""
    spaced = " " in digits or "'" in digits
    digits = digits.replace(" ", "").replace("'", "")
    marks = re.findall("[.,]", digits)
    if not marks:
        return [digits]
    is_grouped = not spaced and len(set(marks)) == 1 and _GROUPED.fullmatch(digits.replace(".", ","))
    if is_grouped and marks != [decimal_mark]:
        return [digits.replace(marks[0], "")]
    whole, _, fraction = digits.rpartition(marks[-1])
    if len(marks) == 1 or (marks[-1] not in whole and _GROUPED.fullmatch(whole.replace(".", ","))):
        return [f"{re.sub('[.,]', '', whole)}.{fraction}"]
    return [part for part in digits.split(",") if part.count(".") < 2]
