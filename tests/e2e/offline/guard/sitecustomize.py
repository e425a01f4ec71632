"""Loaded by every Python that a test starts. It refuses and notes any use of the network but the allowed ports."""

import os
import sys
from pathlib import Path

_PORTS = {int(port) for port in os.environ["GUARD_PORTS"].split()}


def _note(line):
    with Path(os.environ["GUARD_LOG"]).open("a") as log:
        log.write(f"{line}\n")


def _audit(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(address := arguments[1], tuple):
        allowed = address[0] == "127.0.0.1" and address[1] in _PORTS
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        allowed = (address := arguments[0]) == "127.0.0.1"
    else:
        return
    _note(f"{'allowed' if allowed else 'refused'} {address} in {' '.join(sys.orig_argv[1:4])}")
    if not allowed:
        raise OSError(f"{address} is not one of the user's own servers")


sys.addaudithook(_audit)
