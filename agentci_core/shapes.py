"""What secrets and personal data look like in text, for redaction and checks alike."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from typing import Literal

Kind = Literal["secret", "email", "card", "iban", "ssn", "phone", "ip", "name", "address", "birthday"]

_PROSE = re.compile(r"(?:[0-9]{1,3}|[A-Za-z][a-z]{0,14})(?:[-/'’](?:[0-9]{1,3}|[A-Za-z][a-z]{0,14})){0,2}")
_PLACEHOLDER = re.compile(r"^[<\[{]|^\$[A-Z{]|^[A-Z]+(?:_[A-Z]+)+$|[xX*•]{4}|\.\.\.|…|(?i:your[-_])")


def digits_of(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def luhn_remainder(digits: str) -> int:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(digits[::-1])) % 10


def iban_remainder(iban: str) -> int:
    compact = iban.replace(" ", "")
    return int("".join(str(int(letter, 36)) for letter in compact[4:] + compact[:4])) % 97


def _is_public_ip(text: str) -> bool:
    try:
        return ipaddress.ip_address(text).is_global
    except ValueError:
        return False


# A pattern is tried only on a text that has one of its clues, in lower case and with 0 for every digit: patterns are
# slow, and an export can be a gigabyte. Where a pattern has a group, that is the sensitive part.
_SHAPES: list[tuple[Kind, str, str, Callable[[str], object]]] = [
    ("secret", "-----begin", r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?", bool),
    (
        "secret",
        "k-|k_|ghp_|gho_|ghu_|ghs_|ghr_|_pat_|glpat-|xox|hf_|whsec_|aiza",
        r"\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|pcsk_|gsk_|whsec_|AIza)[\w-]{16,}",
        bool,
    ),
    ("secret", "akia|asia|eyj", r"\bA[KS]IA[0-9A-Z]{16}\b|\beyJ(?:(?!-eyJ)[\w-]){8,}\.[\w-]{8,}\.[\w-]*", bool),
    ("secret", "bearer |basic ", r"\b(?:Bearer|Basic) ([\w.~+/=-]{11,}[\w=])", lambda text: not text.isalpha()),
    ("secret", "://", r"://[^/\s:@]*:([^/\s@]+)@", bool),
    (
        "secret",
        "pass|secret|key|token",
        r"(?i)(?:pass(?:word|phrase|code)|secret|api[ _-]?key|token)['\"]?(?: is:? | ?[:=] ?)['\"]?"
        r"((?:[^\s'\"&,;]|[&,;](?![\w.-]{1,64}=)){3,}[^\s'\"&,;.)}])",  # up to the next setting, if one follows
        lambda text: not text.isalpha(),
    ),
    ("email", "@", r"(?<![\w.+%-])[\w.+%-]{1,64}@(?:[\w-]+\.)+[A-Za-z]{2,}", bool),
    ("iban", "00", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", lambda t: iban_remainder(t) == 1),
    (
        "card",
        "0000",
        r"(?<![\w.-])[2-6][0-9]{3}(?:(?:[ -]?[0-9]{4}){3}|[ -]?[0-9]{6}[ -]?[0-9]{4,5})(?![\w-])",
        lambda text: not luhn_remainder(digits_of(text)),
    ),
    ("ssn", "0-00-0", r"(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])", bool),
    ("phone", "+0", r"(?<![\w+])\+[1-9](?:[ ()-]{0,2}[0-9]){8,14}(?!\w)", bool),
    (
        "phone",
        "0-0000|0.0000|0 0000",
        r"(?<![\w.-])(?:1[ .-])?(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?![\w-])",
        bool,
    ),
    ("ip", ".0.|.00.|.000.", r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?\w)", _is_public_ip),
]
_CLUES = [(clue, index) for index, shape in enumerate(_SHAPES) for clue in shape[1].split("|")]
_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def by_shape(text: str) -> Iterator[tuple[Kind, str]]:
    outline = text.encode(errors="replace").lower().translate(_ZEROS).decode("latin-1")
    for index in sorted({index for clue, index in _CLUES if clue in outline}):
        kind, _, pattern, is_real = _SHAPES[index]
        for found in filter(is_real, dict.fromkeys(re.findall(pattern, text))):
            yield kind, found
            text = text.replace(found, " ") if kind == "secret" else text  # or password@host would be an address


def secrets_by_shape(text: str) -> list[str]:
    """Without what only follows the word: "the password is case-sensitive", "api_key=<your key>"."""
    found = (value.strip("`*_“”‘’!?:") for kind, value in by_shape(text) if kind == "secret")
    return [value for value in found if value and not (_PROSE.fullmatch(value) or _PLACEHOLDER.search(value[:40]))]
