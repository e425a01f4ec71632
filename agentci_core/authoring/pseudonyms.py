"""Replaces sensitive values with made-up ones of the same shape, so that the agent treats them alike."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from stdnum import iban, luhn

from agentci_core.redaction.fields import find_sensitive
from agentci_core.redaction.prose import day_of, find_dates
from agentci_core.redaction.shapes import Kind, digits_of, unescaped

_TEMPLATES: dict[Kind, str] = {
    "secret": "redacted-secret-{}",
    "email": "person{}@example.com",
    "ip": "192.0.2.{}",
    "name": "Person{}",
    "address": "{} Example Street",
    "postcode": "ZZ{} 9ZZ",
    "birthday": "19{:02}-01-01",
}
_NUMBERS: dict[Kind, str] = {"phone": "20255501{:02}", "ssn": "90000{:04}"}
_SHORTEST = 4
"""A shorter value is replaced only where it stands alone, since it would also match inside other words and numbers."""
_SHORTEST_CODE = 3  # a card's security code
_LONG_ENOUGH_ANYWHERE = 8


class Pseudonyms:
    """The pseudonyms of one scenario. They are numbered and not hashed, so no real value can be derived from them."""

    def __init__(self, data: Any) -> None:
        """Finds the sensitive values in `data`, and makes a pseudonym for each."""
        self._numbers: dict[Kind, dict[str, int]] = {}
        self._table: dict[str, str] = {}
        self._patterns: dict[str, str] = {}
        text = json.dumps(data, ensure_ascii=False)
        for kind, value in find_sensitive(data):
            self._add(kind, value)
        # A number that was found with its dashes may stand elsewhere without them.
        for kind in [kind for kind in self._numbers if kind in ("phone", "ssn", "card")]:
            for spelling in re.findall(r"[0-9](?:[ ().-]{0,2}[0-9]){8,}", text):
                if _identity(kind, spelling) in self._numbers[kind]:
                    self._add(kind, spelling)
        # Likewise a birthday that the user wrote in words, and the agent passed on in figures.
        for spelling in find_dates(text) if "birthday" in self._numbers else ():
            if day_of(spelling) in self._numbers["birthday"]:
                self._add("birthday", spelling)
        self._longest_first = sorted(self._patterns, key=len, reverse=True)

    @property
    def made_up(self) -> set[str]:
        """All the pseudonyms."""
        return set(self._table.values())

    def apply(self, value: Any) -> Any:
        """Returns a copy of the value, with every sensitive value in it replaced."""
        if not self._table:
            return value
        if isinstance(value, dict):
            return {self.apply(key): self.apply(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self.apply(item) for item in value]
        if isinstance(value, str):
            return self._table.get(value) or self._replaced(value)
        if type(value) is int and (pseudonym := self._table.get(str(value))):
            return int(pseudonym)
        return value

    def _replaced(self, text: str) -> str:
        present = [self._patterns[value] for value in self._longest_first if value in text]
        return re.sub("|".join(present), lambda found: self._table[found[0]], text) if present else text

    def _add(self, kind: Kind, value: str) -> None:
        if kind in ("email", "phone", "card", "iban", "ssn") and (plain := unquote(unescaped(value))) != value:
            self._add(kind, plain)
            self._replace_spellings(
                value, self._table.get(quote(plain, safe="") if "%" in value else plain, value), _SHORTEST
            )
        elif kind == "name":  # word by word, since the answer may say "Hello Jane"
            words = re.findall(r"[^\W\d]{2,}", value)
            for word in words:
                self._replace_spellings(word, self._pseudonym(kind, word), shortest=2)
                if word.islower():
                    self._replace_spellings(word.title(), self._pseudonym(kind, word), shortest=2)
            if words[1:]:  # in another case only as a whole, since Will and Rose are words too
                self._replace_in_any_case(" ".join(words), " ".join(self._pseudonym(kind, word) for word in words))
        elif kind == "address":
            self._replace_in_any_case(value, self._pseudonym(kind, value))
        elif kind in _TEMPLATES or len(digits_of(value)) >= _SHORTEST:
            shortest = _SHORTEST_CODE if kind == "secret" and value.isdigit() else _SHORTEST
            self._replace_spellings(value, self._pseudonym(kind, value), shortest)

    def _replace_in_any_case(self, value: str, pseudonym: str) -> None:
        for spelling in (value, value.lower(), value.upper(), value.title()):
            self._replace_spellings(spelling, pseudonym, shortest=_SHORTEST)

    def _replace_spellings(self, value: str, pseudonym: str, shortest: int) -> None:
        """Registers a value with its URL-encoded and JSON-escaped spellings.

        If it is shorter than `shortest`, it is replaced only where it is a whole value.
        """
        spellings = {encode(value, safe=""): encode(pseudonym, safe="") for encode in (quote_plus, quote)}
        spellings[json.dumps(value)[1:-1]] = pseudonym
        for spelling, replacement in (spellings | {value: pseudonym}).items():
            self._table.setdefault(spelling, replacement)
            if len(value) >= _LONG_ENOUGH_ANYWHERE and not (value.isdigit() or value.isalpha()):
                self._patterns[spelling] = re.escape(spelling)
            elif len(value) >= shortest and value.isdigit():  # Chinese and Japanese put no space beside a number
                self._patterns[spelling] = rf"(?:(?<![\dA-Za-z])|(?<=\\[nt])){spelling}(?![\dA-Za-z])"
            elif len(value) >= shortest:
                self._patterns[spelling] = rf"(?:(?<![^\W_])|(?<=\\[nt])){re.escape(spelling)}(?![^\W_])"

    def _pseudonym(self, kind: Kind, value: str) -> str:
        """Makes up a value of the same kind and format, with valid check digits where it has any."""
        known = self._numbers.setdefault(kind, {})
        number, length = known.setdefault(_identity(kind, value), len(known) + 1), len(digits_of(value))
        if kind == "iban":
            account = f"{number:0{len(''.join(value.split())) - 4}}"
            check = iban.calc_check_digits(f"{value[:2]}00{account}")
            return _in_layout_of(f"{value[:2]}{check}{account}", value, r"\w")
        if kind == "card":
            body = f"4{number:0{length - 2}}"
            return _in_layout_of(body + luhn.calc_check_digit(body), value)
        if kind in _NUMBERS:  # a country code stays
            made_up = _NUMBERS[kind].format(number)[-length:]
            return _in_layout_of(digits_of(value)[: length - len(made_up)] + made_up, value)
        if re.fullmatch("-?[0-9]+", value):  # it may have to stay an integer
            return ("-" if value.startswith("-") else "") + str(9 * 10 ** (length - 1) + number)
        return _TEMPLATES[kind].format(number)


def _identity(kind: Kind, value: str) -> str:
    """Normalises a value, so that its different spellings get the same pseudonym."""
    if kind in ("phone", "ssn", "card"):
        return digits_of(value)[-9:] if kind == "phone" else digits_of(value)
    if kind == "birthday" and find_dates(value):
        return day_of(value)
    return value if kind == "secret" else value.replace(" ", "").casefold()


def _in_layout_of(characters: str, original: str, slot: str = r"\d") -> str:
    """Writes `characters` with the spaces, dashes and brackets of `original`."""
    remaining = iter(characters)
    return re.sub(slot, lambda _: next(remaining), original)
