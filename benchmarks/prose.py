"""How much of the personal data in sentences `ingest` and `record` replace, and how often they change other text.

    python -m benchmarks.prose

Run it with and without the `pii` extra. The sentences are model-written and model-labelled. The patterns were adjusted
on `tuning` alone. `held_out` was written afterwards, and gives the figures.
"""

import time
from collections import Counter

from agentci_core.redaction.names import load_analyzer
from tests.redaction.prose import SENTENCES, outcomes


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
