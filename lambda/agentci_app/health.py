"""Serves /health.

Anyone may call it, so the reply has no details, and is cached so that it cannot use up a rate limit.
"""

import json
import math
import threading
from collections.abc import Callable

from starlette.responses import JSONResponse

from agentci_app.app import App, NotRegistered
from agentci_app.log import log_error
from agentci_core.storage.bucket import BucketError

_REPLY_LIFE_S = 15
_GITHUB_LIFE_S = 60
_SWEEP_LATE_S = 20 * 60
_GITHUB, _SWEEP = "health/github", "health/sweep"
_WELL = ("ok", "not run yet")


class Health:
    def __init__(self, app: App) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._states: dict[str, str] = {}
        self._asked_at = -math.inf

    def response(self) -> JSONResponse:
        app = self._app
        probes: dict[str, Callable[[], object]] = {
            "secrets": app.read_secrets,
            "bucket": lambda: app.bucket.get(_SWEEP),
            "tasks": lambda: app.later({}, dry_run=True),
            "github": self._github,
            "oidc": app.verifier.check,
            "sweep": self._sweep,
        }
        with self._lock:
            if app.clock() - self._asked_at > _REPLY_LIFE_S:
                self._states = {name: _state(name, probe) for name, probe in probes.items()}
                self._asked_at = app.clock()
        well = all(state in _WELL for state in self._states.values())
        return JSONResponse({"status": "ok" if well else "failing", "dependencies": self._states}, 200 if well else 503)

    def _github(self) -> str:
        """Probes GitHub at most once a minute.

        All instances share the answer, and the one that wins a write renews it.
        """
        app, github = self._app, self._app.github
        try:
            stored = app.bucket.get(_GITHUB)
            at, state = json.loads(stored.content) if stored else (-math.inf, "unknown")
            taken = json.dumps([app.clock(), state]).encode()
            due = app.clock() - at > _GITHUB_LIFE_S
            if due and (
                app.bucket.replace(_GITHUB, taken, stored.etag) if stored else app.bucket.create(_GITHUB, taken)
            ):
                state = _state("github", lambda: github.itself().get("/app"))
                app.bucket.update(_GITHUB, lambda _: json.dumps([app.clock(), state]).encode())
        except BucketError:
            return "unknown"
        return str(state)

    def _sweep(self) -> str:
        stored = self._app.bucket.get(_SWEEP)
        if stored is None:
            return "not run yet"
        return "late" if self._app.clock() - float(stored.content) > _SWEEP_LATE_S else "ok"


def note_sweep(app: App) -> None:
    """Records that the sweep has run, so that /health can tell when it stops."""
    app.bucket.update(_SWEEP, lambda _: str(app.clock()).encode())


def _state(name: str, probe: Callable[[], object]) -> str:
    try:
        state = probe()
    except NotRegistered:
        return "not registered"
    except Exception as error:
        log_error("Dependency failed", error, dependency=name)
        return "failing"
    return state if isinstance(state, str) else "ok"
