"""Checks a webhook's signature and queues it as a task. Nothing here waits for GitHub or S3."""

import json
import re

from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from agentci_app.api.refusal import RequestRefused
from agentci_app.app import App
from agentci_app.handlers import HANDLERS
from agentci_app.log import log
from agentci_core.github.events import invalid_field


def receive(app: App, headers: Headers, body: bytes) -> JSONResponse:
    if not app.github.secrets.signed(body, headers.get("x-hub-signature-256", "")):
        raise RequestRefused(401, "The signature does not match.", "Give the webhook the secret that the stack holds.")
    event, delivery = headers.get("x-github-event", ""), headers.get("x-github-delivery", "")
    if not (re.fullmatch(r"\w{1,60}", event, re.A) and re.fullmatch(r"[\w-]{1,100}", delivery, re.A)):
        raise RequestRefused(400, "X-GitHub-Event or X-GitHub-Delivery is missing or malformed.")
    try:
        payload = json.loads(body) | {"delivery": delivery}
    except (ValueError, TypeError):
        raise RequestRefused(400, "The body is no JSON object.", "Set the webhook's content type to JSON.") from None
    if event == "ping":
        return JSONResponse({"status": "pong"})

    name = f"{event}.{payload.get('action')}"
    try:
        fields = HANDLERS[name].event.model_validate(payload) if name in HANDLERS else None
    except ValidationError as error:
        raise RequestRefused(400, f"This {name} payload has no valid `{invalid_field(error)}`.") from None
    if fields is None or not fields.matters:
        return JSONResponse({"status": "ignored"})
    app.later({"task": "delivery", "name": name, "fields": fields.model_dump(mode="json")})
    log("Delivery queued", delivery=delivery, event=name, repository=fields.repository_name)
    return JSONResponse({"status": "queued"}, 202)
