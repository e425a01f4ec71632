"""Routes the requests to the function's URL."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agentci_app import webhook
from agentci_app.api.refusal import RequestRefused
from agentci_app.api.routes import routes as api_routes
from agentci_app.app import App, NotRegistered
from agentci_app.checks import job_requests
from agentci_app.health import Health
from agentci_app.log import log, log_error


def create_web(app: App) -> Starlette:
    health = Health(app)
    routes = [
        _route("POST", "/webhook", lambda request, body: webhook.receive(app, request.headers, body)),
        _route("GET", "/health", lambda request, body: health.response()),
        _route("GET", "/login", lambda request, body: JSONResponse({"login": app.github.login})),
        _route("POST", "/checks/{check}/claim", lambda request, body: job_requests.claim(app, request)),
        _route("POST", "/checks/{check}/report", lambda request, body: job_requests.report(app, request, body)),
        _route("POST", "/checks/{check}/run", lambda request, body: job_requests.keep_run(app, request)),
        *api_routes(app.bucket, app.verifier, lambda id, name: app.github.default_branch(id, name)),
    ]
    return Starlette(routes=routes)


def _route(method: str, path: str, answer: Callable[[Request, bytes], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await run_in_threadpool(answer, request, await request.body())
        except RequestRefused as refusal:
            log("Request refused", "WARN", path=path, status=refusal.status, why=refusal.why)
            return refusal.response()
        except NotRegistered as error:
            return RequestRefused(503, error.why, error.fix).response()
        except Exception as error:
            log_error("Request failed", error, path=path)
            return RequestRefused(
                503, "The App could not do this now.", "Try again. See /health and the log."
            ).response()

    return Route(path, endpoint, methods=[method])
