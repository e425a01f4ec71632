"""Finds secrets and personal data by what they look like. The time grows linearly with the text."""

import ipaddress
import re
import unicodedata
from binascii import a2b_base64
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from typing import Literal, NamedTuple

Kind = Literal["secret", "email", "card", "iban", "ssn", "phone", "ip", "name", "address", "postcode", "birthday"]
USUAL_KINDS: tuple[Kind, ...] = ("email", "phone", "card", "iban", "ssn")  # a version number looks like an IP address

_WORD = r"(?:[a-z]{1,15}|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z][a-z]{2,15}){1,4})?[0-9]{0,4}"
_PROSE = r"(?:[0-9]{1,3}|[A-Za-z][a-z]{0,14})(?:[-/'’](?:[0-9]{1,3}|[A-Za-z][a-z]{0,14})){0,2}"
_PLACEHOLDER = r"^[<\[{]|^\$[A-Z{]|^[A-Z]+(?:_[A-Z]+)+$|[xX*•]{4}|\.\.\.|…|EXAMPLE|(?i:your[-_])"
_STOCK_PASSWORD = r"(?i)(?:my|db|user)?[-_]?(?:pass(?:word|wd)?|pwd?|secret)|changeme|postgres|guest|root|admin|test"
_CODE = (
    r"[A-Za-z_$]+(?:\.[A-Za-z_]+)+[(\[].*|[A-Za-z_]+[(\[]"
    r"|(?:\w+\.)*(?:env|environ|settings|config|secrets|args|self|this)\.[A-Za-z_][\w.]*"
)
_STANDARD = r"(?:ERC|BEP|TRC|BRC|RFC|ISO|AES|SHA)-?[0-9]{1,5}"
_NO_MAILBOX = r"git@.*|.*\.(?:png|jpe?g|gif|svg|webp|avif|pdf)"
_BEFORE_A_VERSION = r"(?i)\b(?:version|firmware|release|build|ver|fw)\W{0,6}(?:is |to )?\Z"
_UNSPACED_SCRIPT = "[\u0e00-\u0eff\u1100-\u11ff\u3040-\u9fff\uac00-\ud7af]"
_TYPOGRAPHIC = (
    r"(?=[^\x00-\x7f])(?:[\s\d\u2010-\u2013\u2212\ufe63\uff01-\uff5e]"
    rf"|{_UNSPACED_SCRIPT}(?=[\dA-Za-z+(＋（])|(?<=[\dA-Za-z]){_UNSPACED_SCRIPT})"
)
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_SHORTEST = 6


class Detection(NamedTuple):
    """A sensitive text, and where it stands."""

    kind: Kind
    text: str
    start: int
    end: int


class Detector(NamedTuple):
    """A pattern for one kind of sensitive text."""

    kind: Kind
    clues: str
    """Texts between bars, in lower case and with 0 for every digit. The slower pattern is tried only if one occurs."""
    pattern: str
    """If it has a group, that is the sensitive part."""
    confirm: Callable[[str], object] = bool


class DetectorSet:
    """Several shapes that are searched for together."""

    def __init__(self, *shapes: Detector, any_typography: bool = False) -> None:
        self._any_typography = any_typography
        self._shapes = shapes
        self._clues = [(clue, index) for index, shape in enumerate(shapes) for clue in shape.clues.split("|")]

    def find(self, text: str) -> list[Detection]:
        """Finds every match, also behind JSON escapes. Positions refer to `text` as it is."""
        if len(text) < _SHORTEST:
            return []
        readable, place = _unescaped(text) if "\\" in text else (text, int)
        if self._any_typography and not readable.isascii():
            readable = re.sub(_TYPOGRAPHIC, _as_ascii, readable)
        outline = readable.encode(errors="replace").lower().translate(_ZEROS).decode("latin-1")
        found = []
        for shape in (self._shapes[at] for at in sorted({at for clue, at in self._clues if clue in outline})):
            for match in re.finditer(shape.pattern, readable):
                if shape.confirm(match[match.lastindex or 0]):
                    start, end = map(place, match.span(match.lastindex or 0))
                    found.append(Detection(shape.kind, text[start:end], start, end))
        return found


def _as_ascii(match: re.Match[str]) -> str:
    """Replaces one character with one, so that positions stay as they are.

    Chinese, Japanese, Korean and Thai put no space beside a number, so their letters become a word boundary there.
    """
    character = match[0]
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    if "\uff01" <= character <= "\uff5e":
        return unicodedata.normalize("NFKC", character)
    return "|" if re.match(_UNSPACED_SCRIPT, character) else "-"


def unescaped(text: str) -> str:
    """Undoes the escapes with which JSON or a repr can hide a shape, such as `\\u0040` for @."""
    return _unescaped(text)[0]


def _unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """Undoes the escapes. Also returns a function from a position in the result to the one in `text`."""
    ends, saved = [0], [0]

    def undo(escape: re.Match[str]) -> str:
        saved.append(saved[-1] + len(escape[0]) - 1)
        ends.append(escape.end() - saved[-1])
        return chr(int(escape[1], 16)) if escape[1] else "/" if escape[0][-1] == "/" else "\n"

    readable = re.sub(r"\\{1,4}(?:u([0-9a-fA-F]{4})|[nrt/])", undo, text)
    return readable, lambda at: at + saved[bisect_right(ends, at) - 1]


def digits_of(text: str) -> str:
    """Returns the digits of any script in `text`, as ASCII ones."""
    return "".join(str(int(digit)) for digit in re.findall(r"\d", text))


def reads_as_words(text: str) -> bool:
    """Tells a name such as `customer_id` or `reports/2024` from a text that was made at random."""
    pieces = re.findall(r"[^\W_]+", text)
    return all(re.fullmatch(_WORD, piece) or (piece.isalpha() and not piece.isascii()) for piece in pieces)


def from_base64(text: str) -> str:
    """Decodes either alphabet, padded or not. Gives "" unless the result is text."""
    try:
        decoded = a2b_base64(text.replace("-", "+").replace("_", "/") + "==").decode()
    except ValueError:
        return ""
    return decoded if "".join(decoded.split()).isprintable() else ""


def is_placeholder(text: str) -> bool:
    """Tells whether `text` only stands for a secret, as `<key>` and `YOUR_TOKEN` do."""
    return bool(re.search(_PLACEHOLDER, text[:60]))


def _is_random(text: str) -> bool:
    return not (reads_as_words(text) or is_placeholder(text))


def is_password(text: str) -> bool:
    """Tells whether `text` is neither a placeholder nor a stock password such as `changeme`."""
    return not (re.fullmatch(_STOCK_PASSWORD, text) or is_placeholder(text))


def _is_no_word(text: str) -> bool:
    """Spares what merely follows a label: "the password is case-sensitive", "api_key=<your key>", or code."""
    return not (text.isalpha() or re.fullmatch(f"{_PROSE}|{_CODE}|{_STANDARD}", text) or is_placeholder(text))


def _is_mailbox(text: str) -> bool:
    """Spares what only has an address's shape: `git@github.com`, `logo@2x.png`."""
    return not re.fullmatch(_NO_MAILBOX, text)


def _is_card(text: str) -> bool:
    from stdnum import luhn  # slow to import, and seldom needed

    return luhn.is_valid(digits_of(text))


def _is_iban(text: str) -> bool:
    from stdnum.iso7064 import mod_97_10

    compact = text.replace(" ", "")
    return mod_97_10.is_valid(compact[4:] + compact[:4])


def _is_public_ip(text: str) -> bool:
    try:
        return ipaddress.ip_address(text).is_global
    except ValueError:
        return False


def _prefixed(prefixes: str) -> Detector:
    """Builds the shape of the keys that start with one of these texts."""
    clues = "|".join(prefixes.encode().lower().translate(_ZEROS).decode().split())
    starts = "|".join(map(re.escape, prefixes.split()))
    return Detector("secret", clues, rf"(?<![A-Za-z0-9])(?:{starts})[A-Za-z0-9_-]{{16,}}", _is_random)


_ASSIGNED = r"""\\?['"]?\**(?: is:? | ?[:=] ?)\**[ ]?\\?['"`*_“‘]{0,3}"""
_UP_TO_THE_NEXT_SETTING = r"""((?:[^\s'"&,;]|[&,;](?![\w.-]{1,64}=)){3,500}[^\s'"&,;.)}`*_”’!?:\\])"""
_URL_PASSWORD = r"""://[^/\s:@"]*:(?![0-9]+[?#,])([^/\s"]+)@"""
_KEYS = (
    Detector(
        "secret",
        "-----begin",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,40}-----)?",
    ),
    _prefixed(
        "sk- sk_ rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- xoxs- xapp- hf_ whsec_ AIza GOCSPX- "
        "ya29. xai- pplx- nvapi- tvly- r8_ lsv2_ npm_ pypi-AgE shpat_ dop_v1_ sb_secret_ gsk_ pcsk_ csk-"
    ),
    Detector("secret", "akia|asia", r"\bA[KS]IA[0-9A-Z]{16}\b", lambda text: not is_placeholder(text)),
    Detector("secret", "eyj", r"\beyJ(?:(?!-eyJ)[\w-]){8,}\.[\w-]{8,}\.[\w-]*"),
    Detector("secret", "sg.", r"\bSG\.[\w-]{22}\.[\w-]{43}", _is_random),
    Detector("secret", "0:aa", r"(?<![0-9])[0-9]{8,10}:AA[\w-]{33}(?![\w-])"),  # a Telegram bot's token
    Detector(
        "secret",
        "hooks.slack.com|/api/webhooks/",
        r"(?:hooks\.slack\.com/services/\w{1,20}/\w{1,20}|/api/webhooks/[0-9]{1,24})/([\w-]{20,})",
        _is_random,
    ),
    Detector("secret", "bearer", r"\b[Bb]earer(?: |%20)([\w.~+/=-]{11,}[\w=])", _is_random),
    Detector("secret", "basic ", r"\bBasic ([A-Za-z0-9+/]{8,}={0,2})", lambda text: ":" in from_base64(text)),
    Detector("secret", "://", _URL_PASSWORD, is_password),
    Detector(
        "secret",
        "key=|token=|sig=|signature=|appid=",
        r"(?i)[?&;](?:key|token|sig|(?:x-amz-|x-goog-)?signature|appid)=([\w%.~+/-]{15,}[\w=])",
        _is_random,
    ),
    Detector(
        "secret",
        "pass|secret|key|token",
        r"(?i)(?:password|secret|(?:api|access|account|secret|subscription)[ _-]?key"
        rf"|(?:access|auth|api|refresh|session|security)[ _-]?token){_ASSIGNED}([\w%.~+/-]{{15,}}[\w=]=?)",
        _is_random,
    ),
)
_LABELLED = Detector(
    "secret",
    "pass|secret|key|token",
    rf"(?i)(?:pass(?:word|phrase|code)|secret|api[ _-]?key|token){_ASSIGNED}(?!https?://){_UP_TO_THE_NEXT_SETTING}",
    _is_no_word,
)
_PERSONAL_DATA = DetectorSet(
    Detector(  # Markdown may put a backslash before each mark
        "email",
        "@|%00",
        r"(?<![\w.+%-])(?:[\w.+%-]|\\[_.+-]){1,64}(?:\\?@|%40)(?:(?:[\w-]|\\-)+\\?\.)+[A-Za-z]{2,}",
        _is_mailbox,
    ),
    Detector(
        "iban", "00", r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[0-9][A-Z0-9]{0,2}|[A-Z0-9]{1,3})?\b", _is_iban
    ),
    Detector(
        "card",
        "0000",
        r"(?<![\w.-])[2-6][0-9]{3}(?:(?:[ -]?[0-9]{4}){3}|[ -]?[0-9]{6}[ -]?[0-9]{4,5})(?![\w-])",
        _is_card,
    ),
    Detector("ssn", "0-00-0", r"(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])"),
    Detector("phone", "+0", r"(?<![\w+])\+[1-9](?:[ ()-]{0,2}[0-9]){8,14}(?!\w)"),
    Detector(
        "phone",
        "0-0000|0.0000|0 0000",
        r"(?<![\w.-])(?:1[ .-])?(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}(?![\w-])",
    ),
    Detector("ip", ".0.|.00.|.000.", r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\.?\w)", _is_public_ip),
    any_typography=True,
)
_URL_LOGIN = DetectorSet(Detector("secret", "://", _URL_PASSWORD))

_KEY_SHAPES, _SECRET_SHAPES = DetectorSet(*_KEYS), DetectorSet(*_KEYS, _LABELLED)
_may_hold_a_key = re.compile(r"[^ ]{12}").search


def find_keys(text: str) -> list[Detection]:
    """Finds what can hardly be anything but a secret. It runs on every text of every trial, so it gives up early."""
    return _KEY_SHAPES.find(text) if _may_hold_a_key(text) or "://" in text or "Basic " in text else []


def find_secrets(text: str) -> list[Detection]:
    """Finds keys, and also whatever is called a password or a token and is no word."""
    return _SECRET_SHAPES.find(text)


def find_personal_data(text: str, kinds: Collection[Kind] = USUAL_KINDS) -> list[Detection]:
    """Finds email addresses and the numbers of these `kinds`, in any typography."""
    found = [each for each in _PERSONAL_DATA.find(text) if each.kind in kinds and not _is_version(each, text)]
    return outside(_URL_LOGIN.find(text), found) if found else found  # password@host is no email address


def _is_version(found: Detection, text: str) -> bool:
    return found.kind == "ip" and bool(re.search(_BEFORE_A_VERSION, text[max(found.start - 20, 0) : found.start]))


def outside(others: Iterable[Detection], findings: list[Detection]) -> list[Detection]:
    """Keeps the findings that do not start inside one of `others`."""
    if not findings:
        return findings
    taken = {at for each in others for at in range(each.start, each.end)}
    return [each for each in findings if each.start not in taken]
