"""Finds and kills whole process trees. Run as a program, it does so for an AgentCI that was itself killed."""

import contextlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection

_ROUNDS = 200


def kill_trees(sessions: Collection[int], variable: str, value: str | None = None) -> None:
    """Kills the members of `sessions`, whatever inherited `variable` (set to `value`), and their descendants."""
    import psutil

    def belongs(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions:
                return process.status() != psutil.STATUS_ZOMBIE
            found = process.environ().get(variable)
            return found is not None and value in (None, found)
        return False

    for _ in range(_ROUNDS):  # again until none is left, since they may fork meanwhile
        victims, children = list(filter(belongs, psutil.process_iter())), defaultdict(list)
        for process in psutil.process_iter() if victims else ():
            with contextlib.suppress(psutil.Error, OSError), process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE:
                    children[process.ppid()].append(process)
        killed = False
        for process in victims:
            victims.extend(children.pop(process.pid, ()))
            with contextlib.suppress(psutil.Error):
                process.kill()
                killed = True
        if not killed:
            return
        time.sleep(0.002)


if __name__ == "__main__":
    kill_trees({int(session) for session in sys.argv[2:]}, sys.argv[1])
