"""Runs the masking of personal data on model-written, model-labelled sentences, for the tests and the benchmark."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from agentci_core.authoring.pseudonyms import Pseudonyms

SENTENCES = yaml.safe_load(Path(__file__).with_name("prose_sentences.yml").read_text(encoding="utf-8"))


def outcomes(part: str) -> Iterator[tuple[str, bool, str]]:
    """Yields each sentence's kind, whether it came out right, and what became of it. Brackets mark what must go."""
    for kind, sentences in SENTENCES[part].items():
        for marked in sentences:
            text = re.sub(r"[\[\]]", "", marked)
            result = Pseudonyms(text).apply(text)
            words = [word for value in re.findall(r"\[(.*?)\]", marked) for word in value.split()]
            is_kept = any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", _without_stand_ins(result)) for word in words)
            yield kind, result == text if kind == "ordinary" else not is_kept, result


def _without_stand_ins(text: str) -> str:
    return re.sub(r"\d+ Example Street|19\d\d-01-01|redacted-secret-\d+", "", text)
