"""Agreement with LLMBar's human labels, from its recorded verdicts, through `agentci calibrate`.

    python -m benchmarks.judges_agreement DATA_FOLDER

DATA_FOLDER holds judged/llmbar.jsonl. No model is called.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from agentci_core.model.config import Baselines
from tests.helpers.project import AGENTCI
from tests.simulation.recorded import llmbar

TOP_RATING = 9
SPLITS = 20


def calibrate(rows: list[dict[str, Any]]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "labels.json").write_text(json.dumps(rows))
        command = [AGENTCI, "calibrate", "labels.json", "--format", "json"]
        return json.loads(subprocess.check_output(command, cwd=folder))


def print_agreement(rows: list[dict[str, Any]]) -> None:
    print("| Judges | Agreement | Kappa | Same in both orders | First half | Other half |\n" + "| --- " * 6 + "|")
    for candidate in calibrate(rows)["candidates"]:
        overall, first, other = (candidate[part] for part in ("overall", "chosen_on", "held_out"))
        print(
            f"| {' + '.join(candidate['judges'])} | {overall['agreement']:.1%} | {overall['kappa']:.2f} "
            f"| {candidate['repeatability']:.1%} | {first['agreement']:.1%} | {other['agreement']:.1%} |"
        )


def print_other_splits(rows: list[dict[str, Any]]) -> None:
    # The halves follow a hash of each input, so a suffix deals them anew.
    reports = [calibrate([row | {"input": f"{row['input']} {split}"} for row in rows]) for split in range(SPLITS)]
    held = sum(r["keep"] == max(r["candidates"], key=lambda c: c["held_out"]["agreement"]) for r in reports)
    picks = {" + ".join(report["keep"]["judges"]) for report in reports}
    print(
        f"\nIn {SPLITS} other splits the picks were {sorted(picks)}; the pick was best on the other half in {held}.\n"
    )


def print_screens(rows: list[dict[str, Any]]) -> None:
    defaults = Baselines()
    print("| Screen | Worse outputs that it passes | that it settles | Better outputs that it settles |")
    print("| --- " * 4 + "|")
    for judge in rows[0]["judge_ratings"]:
        better, worse = (
            [(row["judge_ratings"][judge][(row["human_label"] - 1) ^ flip] or 0) / TOP_RATING for row in rows]
            for flip in (0, 1)
        )
        clear = 1 - defaults.min_effect / 2
        bars = ((worse, defaults.min_score), (worse, clear), (better, clear))
        # A rating off the scale is no verdict.
        shares = (sum(bar <= score <= 1 for score in scores) / len(rows) for scores, bar in bars)
        print(f"| {judge} |", " | ".join(f"{share:.1%}" for share in shares), "|")


if __name__ == "__main__":
    for section in (print_agreement, print_other_splits, print_screens):
        section(llmbar(Path(sys.argv[1])))
