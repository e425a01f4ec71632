"""Ties a service's model calls to the trial whose request it is serving. AgentCI names the trial in a header.

`http.server` is under Flask's and Django's own servers, and Starlette is under FastAPI.
"""

from __future__ import annotations

import functools
from _thread import RLock
from contextlib import ExitStack
from typing import Any

from .. import TRIAL_HEADER
from ..tracing import Trace
from ..traffic import log
from . import install

_SERVING = "_agentci_serving"
_installing = RLock()


def hook_stdlib(server: Any) -> None:
    handler = server.BaseHTTPRequestHandler
    parse_request, handle = handler.parse_request, handler.handle_one_request

    def end(request: Any) -> None:
        if serving := vars(request).pop(_SERVING, None):
            serving.close()

    @functools.wraps(parse_request)
    def parsed(request: Any) -> Any:
        end(request)  # a subclass may have its own `handle_one_request`
        if (is_good := parse_request(request)) and (trial := request.headers.get(TRIAL_HEADER)):
            setattr(request, _SERVING, serving := ExitStack())
            serving.enter_context(_trace_for(trial))
        return is_good

    def ending(method: Any) -> Any:
        @functools.wraps(method)
        def run(request: Any) -> Any:
            try:
                return method(request)
            finally:
                end(request)

        return run

    handler.parse_request, handler.handle_one_request = parsed, ending(handle)
    handler.finish = ending(handler.finish)


def hook_starlette(applications: Any) -> None:
    call, header = applications.Starlette.__call__, TRIAL_HEADER.encode()

    @functools.wraps(call)
    async def hooked(app: Any, scope: Any, receive: Any, send: Any) -> None:
        trial = next((value for name, value in scope.get("headers", ()) if name == header), None)
        with ExitStack() as serving:
            if trial and not scope.get(_SERVING):  # a mounted application is called by the outer one
                scope[_SERVING] = serving.enter_context(_trace_for(trial.decode("latin-1"))) is not None
            await call(app, scope, receive, send)

    applications.Starlette.__call__ = hooked


def _trace_for(trial: str) -> Trace:
    def send(step: dict[str, Any]) -> None:
        if step["kind"] in ("request", "doubt"):
            log.append({**step, "trial": trial})

    with _installing:  # the first requests may come together, and none may go on before the hooks are in
        install(libraries=False)
    return Trace({"conversation_id": trial}, send)
