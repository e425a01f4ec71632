import os
import subprocess
import sys

from agentci_core.support.files import write_atomically

DIES_IN_MID_WRITE = """
import os, pathlib
from agentci_core.support.files import write_atomically
write_atomically(pathlib.Path("report.json"), map(os._exit, [0]))
"""


def test_a_killed_commands_draft_is_removed_once_nobody_can_be_writing_it(tmp_path):
    subprocess.run([sys.executable, "-c", DIES_IN_MID_WRITE], cwd=tmp_path, check=True)
    [draft] = tmp_path.iterdir()
    (users := tmp_path / ".notes.tmp").touch()

    write_atomically(tmp_path / "other.json", "{}")
    assert draft.exists()

    for file in (draft, users):
        os.utime(file, (0, 0))
    write_atomically(tmp_path / "other.json", "{}")
    assert sorted(tmp_path.iterdir()) == [users, tmp_path / "other.json"]
