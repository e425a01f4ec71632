"""How much of the personal data in sentences `ingest` and `record` replace, and how often they change other text.

    python -m benchmarks.prose

Run it with and without the `pii` extra. The sentences are model-written and model-labelled. The patterns were adjusted
on `tuning` alone. `held_out` was written afterwards, and gives the figures.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from agentci_core.authoring.pseudonyms import StandIns
from agentci_core.redaction.names import load_analyzer

SENTENCES = yaml.safe_load(Path(__file__).with_name("prose_sentences.yml").read_text(encoding="utf-8"))


def outcomes(part: str) -> Iterator[tuple[str, bool, str]]:
    """Yields each sentence's kind, whether it came out right, and what became of it. Brackets mark what must go."""
    for kind, sentences in SENTENCES[part].items():
        for marked in sentences:
            text = re.sub(r"[\[\]]", "", marked)
            result = StandIns(text).apply(text)
            words = [word for value in re.findall(r"\[(.*?)\]", marked) for word in value.split()]
            is_kept = any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", _without_stand_ins(result)) for word in words)
            yield kind, result == text if kind == "ordinary" else not is_kept, result


def _without_stand_ins(text: str) -> str:
    return re.sub(r"\d+ Example Street|19\d\d-01-01|redacted-secret-\d+", "", text)


def main() -> None:
    print("With the model." if load_analyzer() else "Without the model.")
    for part in SENTENCES:
        started, results = time.process_time(), list(outcomes(part))
        each_ms = 1000 * (time.process_time() - started) / len(results)
        right, total = Counter(kind for kind, is_right, _ in results if is_right), Counter(kind for kind, *_ in results)
        print(
            f"{part}:",
            ", ".join(f"{kind} {right[kind]} of {total[kind]}" for kind in total),
            f"({each_ms:.1f} ms each)",
        )
        for kind, _, result in (each for each in results if not each[1] and part == "tuning"):
            print(f"  wrong ({kind}): {result}")


if __name__ == "__main__":
    main()
