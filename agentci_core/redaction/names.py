"""Finds people's names in sentences with Presidio and a spaCy model, if the `pii` extra is installed."""

import logging
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from agentci_core.redaction.shapes import Detection
from agentci_core.support.errors import InputError

MODELS = ("en_core_web_md", "en_core_web_lg", "en_core_web_sm")
"""The first that is installed is used. None is ever downloaded."""
_PASSAGE = r"(?s).{1,2000}(?:\n|$)|.{1,2000}[.!?]\s|.{1,2000}\s|.{1,2000}"
"""spaCy's memory grows with a text, and Presidio's time with the square of what it finds in one."""
_NAME = r"(?<![\w-])[^\W\d_]+(?:(?:[ -]|\. |['’](?!s\b))[^\W\d_]+)*(?![\w-])"


def missing_part() -> str | None:
    """Names what must still be installed to find names, or gives None if all is there."""
    model = f"spaCy's model {MODELS[0]}"
    if not find_spec("presidio_analyzer"):
        return f"AgentCI's `pii` extra and {model}"
    return None if _installed_model() else model


def find_names(text: str) -> Iterator[Detection]:
    """Finds none without the extra. A single word is not searched: with no sentence around it, any may be a name."""
    if " " in text and (analyzer := load_analyzer()):
        for passage in re.finditer(_PASSAGE, text):
            for start, end in _names_in(passage[0], analyzer):
                yield Detection("name", passage[0][start:end], passage.start() + start, passage.start() + end)


@cache
def load_analyzer() -> Any:
    """Loads the model, which takes seconds. Gives None if it is not installed."""
    if missing_part():
        return None
    try:
        from presidio_analyzer import AnalyzerEngine, RecognizerRegistry
        from presidio_analyzer.nlp_engine import SpacyNlpEngine
        from presidio_analyzer.predefined_recognizers import SpacyRecognizer

        logging.getLogger("presidio-analyzer").setLevel(logging.ERROR)
        engine = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": _installed_model()}])
        engine.load()
    except (ImportError, OSError, ValueError) as error:
        fix = f"Install the `pii` extra and {_installed_model()} again, as docs/secrets.md says."
        raise InputError(f"The model that finds names cannot be loaded: {error}", fix=fix) from error
    # Presidio's other recognisers repeat our shapes, and one of them fetches a list of domains.
    return AnalyzerEngine(nlp_engine=engine, registry=RecognizerRegistry([SpacyRecognizer()]))


def _installed_model() -> str | None:
    from importlib.metadata import distributions

    # By its metadata, as Presidio looks for it, which downloads a model that it does not find.
    return next((model for model in MODELS if any(distributions(name=model))), None)


@lru_cache(maxsize=4096)
def _names_in(passage: str, analyzer: Any) -> list[tuple[int, int]]:
    """The model also marks codes such as A-1001, and runs on over a line's end, so only the leading words count."""
    readable = re.sub(r"\\[nrt]|[*`\ud800-\udfff]", lambda match: " " * len(match[0]), passage)
    results = analyzer.analyze(readable, "en", entities=["PERSON"])
    matches = ((each.start, re.match(_NAME, readable[each.start : each.end].strip("\n"))) for each in results)
    return [(start, start + match.end()) for start, match in matches if match]
