"""The real `agentci dashboard`, on a free loopback port."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager

import requests
from websockets.sync.client import connect

from tests.helpers.project import AGENTCI


class Dashboard:
    def __init__(self, url, process):
        self.url, self.process = url, process

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=60, allow_redirects=False, **options)

    def get(self, path, status=200, **params):
        reply = self.request("GET", path, params=params)
        assert reply.status_code == status, reply.text
        return reply.json()

    def until(self, path, holds, **params):
        """Asks until the answer is as wanted."""
        deadline = time.monotonic() + 60
        while not ((reply := self.request("GET", path, params=params)).ok and holds(reply.json())):
            assert time.monotonic() < deadline, reply.text[:2000]
            time.sleep(0.05)
        return reply.json()

    def settled(self, path, **params):
        """The answer once every run has been read."""
        return self.until(path, lambda answer: not answer["indexing"], **params)

    def live(self, **options):
        return connect(f"ws{self.url.removeprefix('http')}api/live", proxy=None, open_timeout=60, **options)


@contextmanager
def serving(project, *arguments, env=None):
    """It must print nothing but its address."""
    command = [AGENTCI, "dashboard", "--port", "0", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        options = {"cwd": project.root, "env": os.environ | (env or {}), "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, **options) as process:
            try:
                if address := process.stdout.readline():
                    yield Dashboard(address.removeprefix("Dashboard: ").strip(), process)
            finally:
                process.kill()
            printed = process.stdout.read()
        errors.seek(0)
        assert (bool(address), printed + errors.read()) == (True, "")
