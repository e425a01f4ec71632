"""Finds dates and times in text, and tells whether one was read from the clock."""

import math
import re
from calendar import timegm
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTH, _WEEKDAY = ("(?:{})".format("|".join(f"{n[:3]}(?:{n[3:]})?" for n in names)) for names in (_MONTHS, _WEEKDAYS))
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:[ \u202f]?[AP]M)?"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}|(?:{_MONTH} \d\d?|\d\d? {_MONTH}),? \d{{4}}"
_UNIX_DATE = rf"{_MONTH}  ?\d\d? {_CLOCK} (?:[A-Z]{{2,5}} )?\d{{4}}"
_EPOCH = r"[12]\d{9}(?:\d{3}|\.\d{1,9})?"
TIME = (
    rf"(?:{_WEEKDAY},? )?(?:{_UNIX_DATE}|(?:{_DATE})(?:(?:T|,? | at ){_CLOCK})?(?:,? \(?{_WEEKDAY}\b)?)(?!\d)"
    rf"|{_EPOCH}(?![\dA-Za-z])|{_CLOCK}(?![\d:])"
)
"""A date, with its weekday and time of day if it has them, Unix time, or a time of day alone. A zone stays text."""
_ZONE_STEP_S, _FARTHEST_ZONE_S = 15 * 60, 14 * 3600


def format_of(text: str) -> str:
    """Returns what stays the same when a program prints another moment in the same way."""
    if re.fullmatch(_EPOCH, text):
        return "seconds." if "." in text else "0" * len(text)
    text = re.sub(f"{_MONTH}|{_WEEKDAY}", lambda name: "Name" if len(name[0]) > 3 else "Nam", text)
    text = re.sub(r"\d+", lambda digits: "0" * max(len(digits[0]), 2), text)
    return text.replace("PM", "AM").replace("  ", " ")


def is_padded_alike(old: str, new: str) -> bool:
    """Tells `04` from `4`, which `format_of` cannot, since `14` may be either."""
    pairs = zip(re.findall(r"\d+", old), re.findall(r"\d+", new), strict=False)
    return not any({len(a), len(b)} == {1, 2} and max(a, b, key=len).startswith("0") for a, b in pairs)


def is_round(text: str) -> bool:
    """Tells whether it is a date or a quarter of an hour. A person may have written it, and the clock met it."""
    return not (re.fullmatch(_EPOCH, text) or re.search(r":(?!00|15|30|45)\d\d", text))


def clock_readings(text: str, start: float, end: float) -> list[str]:
    """Lists each way in which `text` names a moment from `start` to `end`: the order of its fields, and a zone."""
    if re.fullmatch(_EPOCH, text):
        seconds = int(text[:10])
        return ["Unix time"] if start - 1 < seconds <= end else []
    zones = {"UTC": UTC, "local": None}
    if re.fullmatch(_CLOCK, text):  # without a date, one time in fifteen is right in some zone
        moments = {name: [datetime.fromtimestamp(at, zone) for at in (start, end)] for name, zone in zones.items()}
        return [name for name, both in moments.items() if any(_shows(each, text, start, end) for each in both)]
    clock = re.search(_CLOCK, text)
    days = _days(text.replace(clock[0], " ") if clock else text)
    if clock:
        offsets = ((order, _offset(day, clock[0], start, end)) for order, day in days)
        return [f"{order} {offset:+}" for order, offset in offsets if offset is not None]
    return [
        f"{order} {name}"
        for order, day in days
        for name, zone in zones.items()
        if day in (datetime.fromtimestamp(moment, zone).date() for moment in (start, end))
    ]


def _shows(moment: datetime, clock: str, start: float, end: float) -> bool:
    """Tells whether the clock showed this time on the moment's day, in its zone. A naive moment is local."""
    offset = (moment if moment.tzinfo else moment.astimezone()).utcoffset()
    return offset is not None and _offset(moment.date(), clock, start, end) == offset.total_seconds()


def _days(text: str) -> Iterator[tuple[str, date]]:
    """Yields the days that a date may mean, each with the order of its fields."""
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if month := re.search(_MONTH, text):
        numbers.append([name[:3] for name in _MONTHS].index(month[0][:3]) + 1)
    weekday = re.search(_WEEKDAY, text)
    for order in ("dym",) if month else ("ymd", "dmy", "mdy"):
        with suppress(ValueError):
            day = date(*(numbers[order.index(field)] for field in "ymd"))
            if not weekday or _WEEKDAYS[day.weekday()].startswith(weekday[0]):
                yield order, day


def _offset(day: date, clock: str, start: float, end: float) -> int | None:
    """Returns the offset from UTC, in seconds, of the zone in which the clock showed this time."""
    hour, minute, *rest = (int(digits) for digits in re.findall(r"\d+", clock))
    if clock.endswith("M"):
        hour = hour % 12 + 12 * clock.endswith("PM")
    shown = timegm((day.year, day.month, day.day, hour, minute, rest[0] if rest else 0))
    offset = math.ceil((shown - end) / _ZONE_STEP_S) * _ZONE_STEP_S
    return offset if abs(offset) <= _FARTHEST_ZONE_S and shown - offset + (1 if rest else 60) > start else None
