import asyncio
import os
import subprocess

import pytest

from agentci_core.agents.environment import install_environment
from agentci_core.support.errors import InputError
from tests.agents.packages import pyproject, uv

pytestmark = pytest.mark.usefixtures("index")


def build(project, folder="."):
    project.commit()
    python = asyncio.run(install_environment(project.root / folder, project.root.parent / "built"))
    assert project.git("status", "--porcelain", "--ignored") == ""
    return python


def word(python, module="greeting"):
    return subprocess.check_output([python, "-Bc", f"import {module}; print({module}.WORD)"], text=True).strip()


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "greeting==1", "pyproject.toml": "[tool.ruff]"},
        {"pyproject.toml": pyproject(dependencies=["greeting==1"], backend=None)},
        {"pyproject.toml": pyproject(dependencies=["greeting==1"]), "src/shop/__init__.py": ""},
    ],
)
def test_a_manifest_above_the_suite_is_installed_and_the_checkout_left_alone(project, files):
    for name, text in (files | {"eval/.agentci.yml": ""}).items():
        project.write(name, text)

    assert word(build(project, "eval")) == "v1"


@pytest.mark.parametrize(("forbidden", "compiled"), [("", 0), ("1", 1)])
def test_packages_are_compiled_beforehand_only_if_python_may_not_keep_bytecode(
    project, monkeypatch, forbidden, compiled
):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", forbidden)
    project.write("requirements.txt", "greeting")

    assert len(list(build(project).parents[1].rglob("greeting.*.pyc"))) == compiled


def test_a_workspaces_lock_is_found_and_obeyed(project):
    project.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["apps/*"]')
    project.write("apps/shop/pyproject.toml", pyproject(dependencies=["greeting"]))
    project.write("apps/shop/src/shop/__init__.py", "from greeting import WORD")
    uv(project, "lock", "--upgrade-package", "greeting==1")

    assert word(build(project, "apps/shop"), "shop") == "v1"


def test_a_stale_lock_is_an_error_in_uvs_words(project):
    project.write("pyproject.toml", pyproject(backend=None))
    uv(project, "lock")
    project.write("pyproject.toml", pyproject(dependencies=["greeting"], backend=None))

    with pytest.raises(InputError, match="needs to be updated"):
        build(project)


def test_the_projects_python_version_is_honoured(project, monkeypatch):
    monkeypatch.delenv("UV_PYTHON")
    monkeypatch.setenv("PATH", os.defpath)  # uv asks every interpreter on it for its version
    project.write("requirements.txt", "greeting")
    project.write(".python-version", "3.99")

    with pytest.raises(InputError, match=r"3\.99"):
        build(project)


def test_a_manifest_outside_the_repository_is_not_the_projects(project):
    project.write("../requirements.txt", "greeting")

    assert build(project) is None


@pytest.mark.heavy
def test_setuptools_leaves_nothing_in_the_checkout(project, monkeypatch):
    monkeypatch.delenv("UV_CONFIG_FILE")
    project.write("pyproject.toml", pyproject(backend="setuptools.build_meta"))
    project.write("src/shop/__init__.py", "WORD = 'good'")

    assert word(build(project), "shop") == "good"
