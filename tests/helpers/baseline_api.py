"""The App's baseline API on loopback, without the rest of the App."""

import socket
import threading

import uvicorn
from agentci_app.api.oidc import Verifier
from agentci_app.api.routes import routes
from starlette.applications import Starlette

from agentci_core.baselines.store import open_remote_store
from agentci_core.runs.remote import open_remote_runs
from agentci_core.storage.bucket import Bucket
from tests.helpers.oidc import REPOSITORY_ID


class BaselineApi:
    def __init__(self, bucket, issuer, monkeypatch):
        self.bucket = Bucket(bucket)
        self.installed = {REPOSITORY_ID: "main"}
        """What GitHub says: the default branch of each repository that has the App. None when GitHub is down."""
        self._issuer, self._monkeypatch = issuer, monkeypatch

    def __enter__(self):
        app = Starlette(routes=routes(self.bucket, Verifier(self._issuer.url), lambda id, _: self.installed.get(id)))
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()

    def prefix(self, repository_id=REPOSITORY_ID):
        """Where a laptop finds that repository's baselines."""
        return self.bucket.url(f"repositories/{repository_id}")

    def become(self, **claims):
        """Makes this process a job with those claims. Returns the baselines and the runs, as that job has them."""
        for name, value in self._issuer.job(**claims).items():
            self._monkeypatch.setenv(name, value)
        return open_remote_store(self.url), open_remote_runs(self.url)
