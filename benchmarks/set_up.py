"""What a job waits for before its first trial: the image, the host action's install, and the agent's.

python -m benchmarks.set_up [--source CHECKOUT] [--parts image host agent]

The image needs root, buildah and the stand-in base image that .ci/run makes. Each CPU time is also given as a
multiple of `python -m venv`, which carries over between machines.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agentci_core.agents.environment import install_environment
from agentci_core.llm.litellm_process import OFFLINE
from benchmarks.timing import timed
from tests.helpers import images
from tests.helpers.parts import ROOT

AGENTS = {
    "support": "from openai import OpenAI; OpenAI(api_key='none').chat",
    "langgraph": "import langchain_openai, langgraph.graph, langgraph.prebuilt",
    "chroma": "import chromadb, openai",
}


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


def megabytes(folder: Path) -> str:
    return f"{sum(path.lstat().st_size for path in folder.rglob('*') if not path.is_dir()) / 1e6:.0f} MB"


class Table:
    def __init__(self, folder: Path) -> None:
        self._unit = timed(partial(run, sys.executable, "-m", "venv", folder / "unit"))[1]
        print("| Step | Seconds | CPU seconds | CPU, in `python -m venv`s | Size |\n| --- | --- | --- | --- | --- |")

    def row(self, step: str, work: Callable[[], object], size: Callable[[], str] = str) -> None:
        wall, cpu = timed(work)
        print(f"| {step} | {wall:.1f} | {cpu:.1f} | {cpu / self._unit:.1f} | {size()} |", flush=True)


def last_layer(layout: Path) -> Path:
    def blob(descriptor: dict[str, str]) -> Path:
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    manifest = blob(json.loads((layout / "index.json").read_bytes())["manifests"][0])
    return blob(json.loads(manifest.read_bytes())["layers"][-1])


def image(table: Table, source: Path, folder: Path) -> None:
    with images.Buildah(folder / "buildah") as buildah:
        buildah.make_base()
        table.row("Image: build", partial(buildah.build, source / "Dockerfile", "localhost/action"))
        buildah("push", "-q", "localhost/action", f"oci:{folder / 'layout'}")
        layer = last_layer(folder / "layout")
        with tarfile.open(layer) as archive:
            unpacked = sum(member.size for member in archive)
        size = f"{layer.stat().st_size / 1e6:.0f} MB packed, {unpacked / 1e6:.0f} MB unpacked"
        table.row(
            "Image: unpack what it adds to its base", partial(run, "tar", "-xzf", layer, "-C", folder), lambda: size
        )
        # Nothing is written, since each job has a new container.
        python = [*(f"--env={k}={v}" for k, v in OFFLINE.items()), buildah("from", "localhost/action"), "--"]
        python += ["/opt/agentci/bin/python", "-IBc"]
        table.row("Image: start the Action", partial(buildah, "run", *python, "import agentci_action.main"))
        table.row("Image: start LiteLLM", partial(buildah, "run", *python, "import litellm"))


def host(table: Table, source: Path, folder: Path) -> None:
    target = folder / "host"
    table.row(
        "Host action: install", partial(run, "bash", source / "action/install.sh", target), partial(megabytes, target)
    )


def agent(table: Table, source: Path, folder: Path) -> None:
    def install(name: str) -> None:
        os.environ["UV_CACHE_DIR"] = str(folder / f"{name}-cache")
        python = asyncio.run(install_environment(source / "examples" / f"{name}-agent", folder / name))
        run(str(python), "-c", AGENTS[name])

    for name in AGENTS:
        table.row(
            f"`{name}-agent`: install and first import", partial(install, name), partial(megabytes, folder / name)
        )


def main() -> None:
    parts = {part.__name__: part for part in (image, host, agent)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=ROOT, help="measure another checkout's image and host action")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        table = Table(Path(folder))
        for name in options.parts:
            parts[name](table, options.source.resolve(), Path(folder))


if __name__ == "__main__":
    main()
