"""The routes, and how a request becomes a call and an error a response."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from agentci_core.dashboard import api as shapes
from agentci_core.dashboard.access import Guard, Token, refusal
from agentci_core.dashboard.api import Api, NotFound
from agentci_core.dashboard.live_updates import Watch
from agentci_core.dashboard.page import entrance, small_body
from agentci_core.redaction import excerpt, redact
from agentci_core.report.html.views import encode
from agentci_core.runs.history.catalog import UnreadableRun
from agentci_core.runs.log import UnknownRun
from agentci_core.storage.documents import Unreadable, decode
from agentci_core.support.errors import AgentCIError, InputError

Q = TypeVar("Q", bound=BaseModel)
_STATUSES = {UnknownRun: 404, NotFound: 404, UnreadableRun: 422, InputError: 400, AgentCIError: 503}


def build_app(api: Api, watch: Watch, token: Token | None) -> ASGIApp:
    catalog = api.catalog

    def route(path: str, shape: type[Q], answer: Callable[[Q], Any], method: str = "GET") -> Route:
        async def endpoint(request: Request) -> Response:
            query = await _parse(request, shape)
            async with watch.request():
                try:
                    reply = await run_in_threadpool(answer, query)
                except UnknownRun:
                    await watch.hear_the_store()
                    reply = await run_in_threadpool(answer, query)
            return reply if isinstance(reply, Response) else _json(reply)

        return Route(f"/api{path}", endpoint, methods=[method])

    def overview(answer: Callable[[Q], dict[str, Any]]) -> Callable[[Q], dict[str, Any]]:
        """An answer about many runs says how complete it is."""

        def with_state(query: Q) -> dict[str, Any]:
            trouble, connecting = catalog.trouble, watch.connecting
            if not catalog.entries and (trouble or connecting):
                raise trouble or UnknownRun("The store has not answered yet.")
            unread = len(catalog.backlog())
            reply = answer(query)
            if unread and not catalog.backlog():
                unread, reply = 0, answer(query)
            trouble = catalog.trouble
            return reply | {"indexing": unread + connecting, "store_error": trouble and _described(trouble)}

        return with_state

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok", "store": "down" if catalog.trouble else "ok"})

    routes = [
        entrance(token),
        Route("/health", health),
        route("/runs", shapes.RunsQuery, overview(api.runs)),
        route("/runs/{run}", shapes.RunQuery, api.run),
        route("/runs/{run}/scenario", shapes.ScenarioQuery, api.scenario),
        route("/runs/{run}/report", shapes.ReportQuery, api.report),
        route("/runs/{run}/marks", shapes.MarkRequest, api.mark, "PUT"),
        route("/marks", shapes.OfSuite, api.all_marks),
        route("/compare", shapes.CompareQuery, api.compare),
        route("/stats", shapes.OfSuite, overview(api.stats)),
        route("/trends", shapes.TrendsQuery, overview(api.trends)),
        WebSocketRoute("/api/live", watch.serve),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((AgentCIError, HTTPException, Exception), _failure))
    app.router.redirect_slashes = False  # a redirect would name the address behind a proxy
    # On this machine, to compress takes longer than to send.
    return Guard(GZipMiddleware(app, compresslevel=1) if token else app, token)


async def _parse(request: Request, shape: type[Q]) -> Q:
    try:
        if request.method == "PUT":
            given = decode(await small_body(request))
        else:
            given = {name: value for name, value in request.query_params.items() if value}
        return shape.model_validate(given | request.path_params if isinstance(given, dict) else given)
    except Unreadable as error:
        raise InputError(f"The body cannot be read: {error}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.") from None


def _json(reply: object) -> Response:
    return Response(reply if isinstance(reply, bytes) else encode(reply), media_type="application/json")


def _described(error: AgentCIError) -> dict[str, str]:
    return {"error": excerpt(f"{error.file}: {error.why}" if error.file else error.why, 1000), "fix": redact(error.fix)}


async def _failure(_: Request, error: Exception) -> Response:
    match error:
        case AgentCIError():
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            return refusal(status, *_described(error).values())
        case HTTPException():
            return refusal(error.status_code, f"{error.detail}.")
        case _:
            return refusal(500, "This is a fault in AgentCI.", "Please report it with what the dashboard printed.")
