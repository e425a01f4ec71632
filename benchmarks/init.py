"""How long `agentci init` takes on a large repository, and whether it still finds the agent.

python -m benchmarks.init [--files 5000]

Each time is also given as a multiple of parsing every file once, which carries over between machines.
"""

import argparse
import ast
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import timed
from tests.helpers.project import AGENTCI

AGENT = "services/helpdesk/src/helpdesk/agent.py"
ASKS = "    return openai.OpenAI().chat.completions.create(model='gpt-4o-mini', messages=[{'content': question}])\n"
FUNCTION = '''
def step_{0}(rows: list[dict], limit: int = 10) -> dict:
    """Adds up the rows."""
    totals = {{}}
    for row in rows[:limit]:
        if row.get("kind") == "entry":
            totals[row["name"]] = totals.get(row["name"], 0) + row["amount"] * {0}
    return step_0(sorted(totals.items()), limit - 1) if limit else totals

'''
CASES = {"one file uses a framework": 10**9, "one in ten does": 10, "all do": 1}


def write_repository(root: Path, files: int, one_in: int) -> list[str]:
    body = "".join(FUNCTION.format(number) for number in range(20))
    texts = {AGENT: f"import openai\nfrom packages.p0 import module_1\n\ndef answer(question: str):\n{ASKS}"}
    for number in range(1, files):
        imports = "".join(
            f"from packages.p{each // 50} import module_{each}\n" for each in (number * 2, number * 2 + 1)
        )
        user = f"import openai\n\ndef summarise(question):\n{ASKS}" if number % one_in == 0 else ""
        texts[f"packages/p{number // 50}/module_{number}.py"] = imports + user + body
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    return list(texts.values())


def run_init(root: Path) -> None:
    environ = os.environ | {"OPENAI_API_KEY": "unused"}  # or it would look for an Ollama
    done = subprocess.run([AGENTCI, "init", "--dry-run"], cwd=root, env=environ, check=True, capture_output=True)
    assert f"+agent_entry: {AGENT}".encode() in done.stdout, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    files = parser.parse_args().files
    print(f"| {files:,} files of 180 lines | Wall, s | CPU, s | Against parsing |\n| --- | --- | --- | --- |")
    for title, one_in in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            sample = write_repository(Path(folder), files, one_in)[:200]
            wall, cpu = min(timed(partial(run_init, Path(folder))) for _ in range(3))
        started = time.process_time()
        for text in sample:
            ast.parse(text)
        parsing = (time.process_time() - started) * files / len(sample)
        print(f"| {title} | {wall:.2f} | {cpu:.2f} | {cpu / parsing:.2f} |")


if __name__ == "__main__":
    main()
