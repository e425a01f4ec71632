"""Run by the image's own Python, once: compiles what AgentCI imports, and deletes large parts that it cannot reach.

A container starts afresh in every job, and the base image has no bytecode even for the standard library. Compiling
everything instead would add more to the download than it saves.
"""

import ast
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from compileall import compile_dir
from contextlib import suppress
from importlib import import_module
from pathlib import Path

SITE = Path(sysconfig.get_path("purelib"))
OURS = [SITE / "agentci_core", SITE / "agentci_action"]
# Libraries import these only when they are first called.
LATE_IMPORTS = (
    "openai.resources",
    "boto3.s3.inject",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
)
# Ours, those that find credentials, and those that LiteLLM's providers call.
AWS_SERVICES = ("s3", "cloudformation", "secretsmanager", "sts", "sso", "signin", "bedrock", "sagemaker")
UNUSED = (
    "litellm/proxy/_experimental/out",  # the web pages of LiteLLM's own server
    "litellm/proxy/scalar",
    "litellm/proxy/swagger",
    "litellm/proxy/_lazy_openapi_snapshot.json",
    "hf_xet*",  # an optional way to download models
    "numpy/**/tests",
    "scipy/**/tests",
)


def imports(file: Path) -> Iterator[str]:
    """Those inside functions too. In `from a import b`, b may be a module."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def import_libraries() -> None:
    from agentci_core.llm.litellm_process import OFFLINE

    os.environ.update(OFFLINE)
    named = {name for folder in OURS for file in folder.rglob("*.py") for name in imports(file)}
    for name in sorted(named.union(LATE_IMPORTS)):
        if not name.startswith("agentci_"):
            with suppress(ModuleNotFoundError):  # no module, or one of the agent's own frameworks
                import_module(name)


def unreachable() -> Iterator[Path]:
    for pattern in UNUSED:
        yield from SITE.glob(pattern)
    for service in SITE.glob("botocore/data/*/"):
        if not service.name.startswith(AWS_SERVICES):
            yield service
    for package in SITE.glob("scipy/[a-z]*/"):
        if f"scipy.{package.name}" not in sys.modules:
            yield package


def main() -> None:
    import_libraries()
    for path in list(unreachable()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for folder in OURS:
        compile_dir(folder, quiet=1)


if __name__ == "__main__":
    main()
