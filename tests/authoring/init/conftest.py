import shutil

import pytest
from click.testing import CliRunner

from agentci_core.cli import init, status
from tests.helpers.parts import ROOT


@pytest.fixture
def here(project, monkeypatch):
    """The project as the working folder, with `init` and `status` run in this process, for speed."""
    monkeypatch.chdir(project.root)

    def invoke(command, *words):
        result = CliRunner().invoke(command, words, standalone_mode=False, catch_exceptions=False)
        return result.return_value, result.output

    def fill(files):
        for name, content in files.items():
            project.write(name, content)

    def copy_example(name, *, bare=True):
        ours = shutil.ignore_patterns("__pycache__", *((".agentci*", "scenarios*", ".github") if bare else ()))
        shutil.copytree(ROOT / "examples" / name, project.root, dirs_exist_ok=True, ignore=ours)

    project.fill, project.copy_example = fill, copy_example
    project.init = lambda *words: invoke(init.command, *words)[1]
    project.status = lambda *words: invoke(status.command, *words)
    project.read = lambda name: (project.root / name).read_text()
    project.snapshot = lambda: {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    return project
