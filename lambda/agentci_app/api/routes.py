"""The API's routes. Each request is verified and admitted before its content is read."""

import logging
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, PositiveInt
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agentci_app.api import baselines, runs, uploads
from agentci_app.api.access import Access, Caller, DefaultBranch
from agentci_app.api.oidc import Verifier
from agentci_app.api.refusal import RequestRefused
from agentci_core.model.base import Record
from agentci_core.storage.app_messages import UploadForm
from agentci_core.storage.bucket import Bucket, BucketError
from agentci_core.storage.documents import Unreadable, decode, validate
from agentci_core.support.errors import EvaluationError

_log = logging.getLogger(__name__)
_Handler = Callable[[Caller, Request, bytes], Any]


class _Offer(Record):
    size: PositiveInt


def routes(bucket: Bucket, verifier: Verifier, default_branch: DefaultBranch) -> list[Route]:
    access = Access(bucket, default_branch)

    def route(method: str, path: str, handle: _Handler, *, fresh: bool = False) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                caller = await run_in_threadpool(lambda: access.admit(verifier.claims_of(request), fresh=fresh))
                content = await uploads.receive(request, bucket, caller.claims)
                reply = await run_in_threadpool(handle, caller, request, content) or {}
            except (RequestRefused, Unreadable, EvaluationError) as error:
                refusal = _refusal(error)
                _log.warning("%s %s got %s: %s", method, path, refusal.status, refusal.why, exc_info=error.__cause__)
                return refusal.response()
            data = reply.model_dump(mode="json") if isinstance(reply, BaseModel) else reply
            return JSONResponse(data, headers={"Cache-Control": "no-store"})

        return Route(f"/api/v1{path}", endpoint, methods=[method])

    def offer(caller: Caller, _: Request, content: bytes) -> UploadForm:
        return uploads.offer(bucket, caller.claims, validate(_Offer, decode(content)).size)

    def save_recordings(caller: Caller, request: Request, content: bytes) -> None:
        baselines.save_recordings(caller, request.query_params, content)

    def place(request: Request) -> runs.PartAddress:
        return validate(runs.PartAddress, request.path_params)

    def page(request: Request) -> runs.PageQuery:
        return validate(runs.PageQuery, dict(request.query_params))

    part = "/runs/{run_id}/{offset}"
    return [
        route("POST", "/baselines/lookup", lambda caller, _, content: baselines.look_up(caller, content)),
        route("POST", "/baselines", lambda caller, _, content: baselines.save(caller, content), fresh=True),
        route("POST", "/recordings/lookup", lambda caller, _, content: baselines.look_up_recordings(caller, content)),
        route("POST", "/recordings", save_recordings, fresh=True),
        route("POST", "/uploads", offer),
        route("GET", "/runs", lambda caller, request, _: runs.summaries(caller, page(request))),
        route("GET", part, lambda caller, request, _: runs.parts(caller, place(request))),
        route("PUT", part, lambda caller, request, content: runs.append(caller, place(request), content)),
    ]


def _refusal(error: RequestRefused | Unreadable | EvaluationError) -> RequestRefused:
    match error:
        case RequestRefused():
            return error
        case Unreadable():
            # What a newer AgentCI sent calls for a newer App.
            return RequestRefused(400, f"What was sent cannot be read: {error}.", error.fix and "Deploy a newer App.")
        case BucketError():
            # S3's own words can name the account and its roles, so they go to the log alone.
            return RequestRefused(503, "The App could not use its bucket.", "See the App's /health and its log.")
        case _:
            return RequestRefused(500, f"{error.file}: {error.why}", error.fix)
