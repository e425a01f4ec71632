"""The App's cold start and answer time, as SAM builds it and under AWS's Lambda emulator; then deliveries with faults.

python -m benchmarks.app [--build .aws-sam/build/Function] [--deliveries 1000]

It needs the parts that .ci/run installs. Without --build it runs `sam build` first.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks.app_faults import deliver_with_faults
from tests.app import built
from tests.app.stack import running_stack
from tests.helpers.fake_aws import url_event
from tests.helpers.project import AGENTCI

COLD_STARTS = 5
WARM_CALLS = 500
PAYLOAD_BYTES = 25_000
"""As large as GitHub's for a pull request."""


def time_webhooks(function: Path, log: Path) -> None:
    with running_stack() as stack:
        payload = stack.push() | {"padding": [f"field {number:014}" for number in range(PAYLOAD_BYTES // 24)]}

        def seconds(invoke: Any) -> float:
            body, headers = stack.signed("pull_request.opened", payload)
            event = url_event("POST", urlsplit("/webhook"), headers, body)
            start = time.perf_counter()
            reply = invoke(event)
            assert reply["statusCode"] == 202, json.dumps(reply)
            return time.perf_counter() - start

        cold, warm = [], []
        for number in range(COLD_STARTS):
            with built.emulated(function, stack.env, log) as invoke:
                cold.append(seconds(invoke))
                if number == 0:
                    warm = [seconds(invoke) * 1000 for _ in range(WARM_CALLS)]
    print(f"Build: {built.size(function) / 1e6:.0f} MB")
    print(f"Cold start, to the first answer: median {statistics.median(cold):.2f} s, slowest {max(cold):.2f} s")
    print(f"Warm answer: median {statistics.median(warm):.1f} ms, p99 {statistics.quantiles(warm, n=100)[98]:.1f} ms")


def time_commands() -> None:
    def seconds(*words: str) -> float:
        start = time.perf_counter()
        with subprocess.Popen([AGENTCI, "app", *words], stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            if "create" in words:
                process.kill()  # from here on it waits for a person
            else:
                process.communicate()
                assert process.returncode == 0
        return time.perf_counter() - start

    with running_stack() as stack, patch.dict(os.environ, stack.env):
        stack.show_as_deployed()
        for words in ("create", "--replace", "--no-browser"), ("verify",):
            print(f"agentci app {words[0]}: median {statistics.median(seconds(*words) for _ in range(5)):.2f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path)
    parser.add_argument("--deliveries", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    time_commands()
    with tempfile.TemporaryDirectory() as folder:
        time_webhooks(arguments.build or built.build(Path(folder)), Path(folder) / "log")
    return 0 if deliver_with_faults(arguments.deliveries, arguments.seed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
