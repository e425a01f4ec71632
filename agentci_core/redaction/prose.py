"""Finds names, street addresses, birth dates and passwords that stand in sentences, by the words around them.

A name that nothing announces needs a language model: see `names`.
"""

import re
from collections.abc import Iterator

from agentci_core.redaction.names import find_names
from agentci_core.redaction.shapes import Detection, Detector, DetectorSet, Kind, is_placeholder, outside

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th|\.(?= [A-Za-z]{3,9}\.? [0-9]{4}))?"
_DATE = (
    r"(?i:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})"
    rf"|(?:{_DAY}(?: of |[ -]){_MONTH}|{_MONTH} (?:the )?{_DAY})(?:,?[ -][0-9]{{4}})?)(?![0-9])"
)
_CAPITALISED = r"[A-ZÀ-ÖØ-Þ][\w'’-]{1,24}"
_STREET = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|place|pl|terrace|way|parkway|pkwy|highway"
    "|hwy|circle|square|crescent|close|gardens|grove|row|trail|mews|plaza|loop|walk|hill|park|broadway"
)
_SURELY_A_STREET = "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|crescent|terrace"
_NO_STREETS_NAME = r"(?!(?:the|a|an|of|on|in|to|for|at|per|from|down|up|and|by|off|new|miles?|km|min\w*|hours?)\b)"
_HOUSE = r"(?<![\w.,:/$€£#-])[0-9]{1,5}[A-Za-z]?(?:[-/][0-9]{1,4})?"
_UNIT = r"(?:\.?,? (?i:apt|apartment|suite|ste|unit|flat|#)\.? ?#?[0-9][0-9A-Za-z]{0,4})?"
_LONGEST_QUESTION = 300
_IS = r"(?: is| was|'s|’s| to|:| =| -)"
# What people say of a password or of their name, which is not the thing itself.
_REMARK = (
    r"(?i)\w{3,}(?:ed|ing|able|ible)|only|really|actually|wrong|right|(?:in)?correct|(?:in)?valid|weak|strong|safe|(?:in)?secure|long|short"
    r"|reset|lost|stolen|forgotten|broken|fine|okay|good|bad|empty|blank|private|secret|confidential|unknown|unique"
    r"|optional|mandatory|necessary|different|temporary|active|ready|sent|set|here|there|now|too|not|also|still|the|this"
    r"|that|what|same|case\W\w+|hidden|simple|easy|important|gone|anyone|something|continue|it|them|me|you|us|on|in"
    r"|(?:sign|log)\W?in|mis\w+|thanks|hello|sorry|please|yes|sure|ok|why|i|is|done|cancel|nothing|old|new|and|but|from|with|at|for|so|just|no|an?|your|my|our|none|null|true|false"
)
_NOBODY_IN_PARTICULAR = (
    r"(?i)\b(?:there|all|every\w+|again|team|support|service|sales|customer|user|sir|madam|friend|world|assistant|agent)\b"
    r"|bot\b"
)


def _is_no_remark(text: str) -> bool:
    return not (re.fullmatch(_REMARK, text) and text.replace("-", "").isalpha()) and not is_placeholder(text)


def _is_more_than_a_word(text: str) -> bool:
    has_two_kinds = re.search(r"[^\W\d]", text) and re.search(r"[0-9!@#$%^&*]|[a-z][A-Z]", text)
    return bool(has_two_kinds or text.isdigit()) and not (is_placeholder(text) or re.fullmatch(r"[0-9]+-\w+", text))


_PASSWORD = r"(?i:\b(?:pass(?:word|phrase|code)|pwd?|passwd)\b)"
_OF_SOMETHING = r"(?: (?:for|to|on|of)(?: [\w@.'-]{1,40}){1,3}?)?"
_ANY_VALUE = r"""([^\s'"`“‘*]\S{2,62}[^\s'"`”’*.,;:?)])"""
_PATTERNS = DetectorSet(
    Detector(
        "secret",
        "pass|pw",
        rf"""{_PASSWORD}{_OF_SOMETHING}{_IS}?:? ['"`“‘]([^'"`”’\n]{{4,64}})['"`”’]""",
        _is_no_remark,
    ),
    Detector(
        "secret",
        "pass|pw",
        rf"{_PASSWORD}{_OF_SOMETHING}{_IS}(?: now| still| just| set to)?:? (\w{{4,40}})"
        r"(?=[.,;!)]?$|[.,;!)]?\s*\n|[.,;!)] | (?:and|but) )",
        _is_no_remark,
    ),
    Detector(
        "secret",
        "pass|pw",
        rf"{_PASSWORD}(?:{_OF_SOMETHING}{_IS}(?: now| still| just| set to| (?:been )?(?:reset|changed) to)?"
        rf"| has been \w+ to)?:? \**{_ANY_VALUE}",
        _is_more_than_a_word,
    ),
    Detector(
        "secret", "pass", rf"(?<!\S){_ANY_VALUE} (?:as|is) (?:my|the|your|a) (?:\w+ )?{_PASSWORD}", _is_more_than_a_word
    ),
    Detector(
        "secret",
        "pin|cvv|cvc|otp|code",
        rf"(?i)\b(?:pin|cvv|cvc|otp|(?:security|verification|access|one-time|2fa|door) code)(?: number| code)?{_IS}?:? "
        r"([0-9]{3,8})\b",
    ),
    Detector(
        "birthday",
        "born|birth|dob|d.o.b|bday",
        r"(?i:\b(?:born|birth ?date|birth|dob|d\.o\.b)\b[^0-9.!?\n]{0,40}?"
        r"|\b(?:birthday|bday)(?: is| was|'s| on| the){0,3})"
        rf"\.?:? ?(?<!\w)({_DATE})",
    ),
    Detector(
        "birthday", "birth|dob", rf"(?<!\w)({_DATE})(?i: \(| is (?:my|his|her|their) )(?i:date of birth|birth|dob)"
    ),
    Detector(
        "address",
        "0 |0a |0b |0c ",
        rf"{_HOUSE} (?:(?:{_CAPITALISED}\.?|[NSEW]\.?|[0-9]{{1,3}}(?:st|nd|rd|th)) ){{1,4}}(?=[A-Z])(?i:{_STREET})\b"
        rf"(?: (?:[NS][EW]|North|South|East|West)\b)?{_UNIT}",
    ),
    Detector(
        "address",
        "0 |0a |0b |0c ",
        rf"(?i){_HOUSE} (?:{_NO_STREETS_NAME}[\w'’-]{{1,24}} ){{1,3}}(?:{_SURELY_A_STREET})\b{_UNIT}",
    ),
    Detector(
        "address",
        "at 0|to 0",
        rf"(?i)\b(?:at|to) ({_HOUSE} (?:{_NO_STREETS_NAME}[a-z'’-]{{3,24}} ){{1,2}}"
        rf"(?:drive|dr|court|ct|way|close)\b{_UNIT})",
    ),
    Detector("address", "box 0", r"(?i)\bp\.? ?o\.? box [0-9]{1,6}\b"),
    Detector(
        "address",
        "e 0|. 0|g 0|z 0|t 0|n 0|m 0|j 0|a 0",
        rf"\b(?:[A-ZÄÖÜ][\w-]{{2,24}}(?:stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|damm|straat|gracht|laan|gatan|gade|vej)"
        rf"|{_CAPITALISED} (?:Stra(?:ß|ss)e|Str\.|Weg|Platz|Allee)) [0-9]{{1,4}}[a-z]?\b",
    ),
    Detector(
        "address",
        "rue |avenue |boulevard |chemin |impasse |quai ",
        rf"{_HOUSE},? (?i:rue|avenue|boulevard|chemin|impasse|quai) (?:(?:de|du|des|la) |[ld]['’]){{0,2}}"
        rf"{_CAPITALISED}(?: {_CAPITALISED})?",
    ),
    Detector(
        "address",
        "calle |avenida |via |viale |piazza |rua |carrer |plaza ",
        rf"\b(?:Calle|Avenida|Via|Viale|Piazza|Rua|Carrer|Plaza) (?:(?:[a-z]{{2,5}} ){{0,2}}{_CAPITALISED},? ){{1,3}}"
        r"[0-9]{1,4}\b",
    ),
    Detector(
        "address",
        "live |lives |living |address|moved ",
        rf"(?i:(?:live[sd]?|living) at|address(?: is|:)|moved to) ({_HOUSE}(?: {_CAPITALISED}){{1,4}})",
    ),
    Detector(
        "phone",
        "call|phone|mobile|cell|tel|text|reach",
        r"(?i:\b(?:(?:call|text|reach) (?:me|us|him|her)(?: back)? (?:on|at)|(?:(?:tele)?phone|mobile|cell|tel)"
        rf"(?: number)?{_IS}?):? )(\(?[0-9](?:[ ().-]{{0,2}}[0-9]){{6,12}})(?![\w-])",
        lambda text: not re.fullmatch(_DATE, text),
    ),
    Detector(
        "name",
        "name|mr|ms|dr|miss|prof",
        rf"(?:\b(?i:(?:my|his|her|first|last|full) name{_IS}|under the name(?: of)?)|\b(?:Mrs?|Ms|Miss|Dr|Prof)\.?) "
        rf"({_CAPITALISED}(?: (?:(?:van|von|de|der|da|bin|al) ){{0,2}}{_CAPITALISED}){{0,2}})",
    ),
    Detector(
        "name",
        "hi |hello |hey |dear |thank|regards|sincerely|best,|cheers,",
        rf"(?:\b(?:Hi|Hello|Hey|Dear) |\b(?i:thanks|thank you|regards|sincerely|best|cheers),\s?\n)"
        rf"({_CAPITALISED}(?: {_CAPITALISED})?)(?=[,!\n]|\.?$)",
        lambda text: not re.search(_NOBODY_IN_PARTICULAR, text),
    ),
    Detector(
        "name",
        "my name",
        r"\b[Mm]y name(?: is|['’]s) ([a-zß-ÿ]{2,20}(?: [a-zß-ÿ]{2,20}(?=[.,;!]|$| (?:and|but|from|i) ))?)\b",
        lambda text: not any(re.fullmatch(_REMARK, word) for word in text.split()[:1]),
    ),
)
_POSTCODE = (
    r"(?:[.,]{0,2}\s(?:[A-ZÀ-Þ][^\W\d]{0,24}|upon|on|am)){0,6}[.,]{0,2}\s"  # the town, after the street
    r"([0-9]{5}(?:-[0-9]{4})?|[A-Z]{1,2}[0-9][A-Z0-9]? [0-9][A-Z]{2}|[A-Z][0-9][A-Z] [0-9][A-Z][0-9])\b"
)
_ANOTHER_NUMBER = r"(?:,|,? or|,? and| ?/) (?:on |at )?(\(?[0-9](?:[ ().-]{0,2}[0-9]){8,12})(?![\w-])"


def find_in_prose(text: str) -> list[Detection]:
    """Finds what the words around it mark as personal data or a password."""
    found = _PATTERNS.find(text)
    if "pass" in text.lower() and re.search(_PASSWORD, text):
        found += outside(found, _strong_passwords(text))
    addresses = [each for each in found if each.kind == "address"]
    towns = [match for address in addresses if (match := re.compile(_POSTCODE).match(text, address.end))]
    found += [Detection("postcode", match[1], *match.span(1)) for match in towns]
    phones = [each for each in found if each.kind == "phone"]
    further = (re.compile(_ANOTHER_NUMBER).match(text, phone.end) for phone in phones)
    found += [Detection("phone", match[1], *match.span(1)) for match in further if match]
    # A street or a town may be named after a person, and a street's Dr is no doctor.
    others = [each for each in found if each.kind != "name"]
    places = [Detection("address", match[0], *match.span()) for match in towns]
    names = [*(each for each in found if each.kind == "name"), *find_names(text)]
    return others + outside([*others, *places], names)


def find_in_reply(question: str, reply: str) -> Iterator[tuple[Kind, str]]:
    """Finds what a reply gives bare, since the question before it has said what it is."""
    question, bare = question[-_LONGEST_QUESTION:].lower(), reply.strip().rstrip(".")
    if re.search(r"date of birth|birth ?da|\bdob\b|\bborn\b", question):
        yield from (("birthday", date) for date in find_dates(reply))
    if re.search(r"\b(?:your|the)(?: \w+)? (?:pass(?:word|phrase|code)|pin|cvv|security code)\b", question):
        yield from (("secret", each.text) for each in _strong_passwords(reply))
        if re.fullmatch(r"\S{5,64}|[0-9]{3,4}", bare) and _is_no_remark(bare):
            yield "secret", bare
    is_a_few_words = re.fullmatch(r"[^\W\d]+(?:[ '’-][^\W\d]+){0,3}", bare)
    asks_for_a_name = re.search(r"\byour (?:full |first |last )?name\b", question)
    if asks_for_a_name and is_a_few_words and all(map(_is_no_remark, bare.split())):
        yield "name", bare


def _strong_passwords(text: str) -> list[Detection]:
    """Finds words that mix letters and digits with a capital or a sign, as ids, paths and addresses seldom do."""
    words = re.finditer(r"(?<![^\s'\"`(])[A-Za-z0-9!#$%^&*?@+]{7,40}(?<!\?)(?=[.,;:)'\"`?]{0,2}(?:\s|$))", text)
    return [
        Detection("secret", word[0], *word.span())
        for word in words
        if all(re.search(kind, word[0]) for kind in ("[a-z]", "[0-9]", "[^a-z0-9*]")) and not is_placeholder(word[0])
    ]


def find_dates(text: str) -> list[str]:
    """Lists the dates in `text`, as they are spelt."""
    return re.findall(rf"(?<![0-9A-Za-z]){_DATE}", text)


def day_of(date: str) -> str:
    """Gives all spellings of a date one form. Day and month may come in either order, and a year is two digits."""
    numbers = [int(number[-2:]) for number in re.findall(r"[0-9]+", date)[:3]]
    numbers += [number for number, month in enumerate(_MONTHS, 1) if month in date.lower()]
    return str(sorted(numbers))
