"""Fuzzes one parser with atheris, and prints the shortest input for each place that raised.

python -m tests.fuzz TARGET [SECONDS] [FOLDERS OF MORE SEEDS...]
"""

import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris


def mutate(data, most, seed):
    from tests.fuzz.mutating import mutated

    dice = random.Random(seed)
    changed = dice.random() < 0.7 and mutated(data, dice)
    return changed if changed and len(changed) <= most else atheris.Mutate(data, most)


def main(name="", seconds="60", *folders):
    from tests.fuzz.targets import TARGETS

    if name not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    function, starts = TARGETS[name]
    more = [str(Path(folder).absolute()) for folder in folders]
    scratch = tempfile.TemporaryDirectory()
    os.chdir(scratch.name)
    Path("corpus").mkdir()
    for number, data in enumerate(starts):
        Path("corpus", str(number)).write_bytes(data)
    findings, tried, end = {}, 0, time.process_time() + float(seconds)

    def attempt(data):
        nonlocal tried
        tried += 1
        try:
            function(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "agentci_core" in frame.filename] or frames
            place = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            findings[place] = min(findings.get(place, (data, error)), (data, error), key=lambda each: len(each[0]))
        if time.process_time() > end:  # libFuzzer's own end would run no more of our code
            for place, (found, error) in findings.items():
                print(f"{place}\n  {error}\n  {found!r}")
            print(f"{name}: {tried:,} inputs, {len(findings)} findings", flush=True)
            scratch.cleanup()
            os._exit(bool(findings))

    limits = ["-timeout=30", "-rss_limit_mb=2048", "-max_len=30000", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *limits, "corpus", *more], attempt, custom_mutator=mutate)
    atheris.Fuzz()


with atheris.instrument_imports(include=["agentci_core"]):  # some are imported only when an input needs them
    main(*sys.argv[1:])
