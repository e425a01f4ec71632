"""What a trial's workspace costs, as a multiple of `cp -r`.

    python -m benchmarks.workspace [FILES]

The fixture has that many files of 2 kB, fifty to a folder. Each figure is the median of nine rounds.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from agentci_core.agents.state.workspace import Workspace


def main() -> None:
    files, seconds = int(sys.argv[1]) if sys.argv[1:] else 5000, defaultdict(list)

    def measure(step: str, work: Callable[..., object], *arguments: object) -> None:
        start = perf_counter()
        work(*arguments)
        seconds[step].append(perf_counter() - start)

    with TemporaryDirectory() as name:
        fixture, copy = Path(name, "fixture"), Path(name, "copy")
        for number in range(files):
            file = fixture / f"package_{number // 50}" / f"module_{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"value = {number:11}\n" * 100)
        for _ in range(9):
            measure("`cp -r`", subprocess.check_call, ["cp", "-r", fixture, copy])
            measure("`rm -r`", subprocess.check_call, ["rm", "-r", copy])
            workspace = Workspace(fixture, Path(name), fixture, hidden=[])
            measure("Making the workspace", workspace.copy)
            (workspace.path / "package_0/module_0.py").write_text("changed\n")
            measure("Its diff", workspace.compare)
            measure("Removing it", workspace.remove)
    print("| Step | Seconds | Against `cp -r` |\n| --- | --- | --- |")
    for step, times in seconds.items():
        print(f"| {step} | {median(times):.3f} | {median(times) / median(seconds['`cp -r`']):.2f} |")


if __name__ == "__main__":
    main()
