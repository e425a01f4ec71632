"""Lambda's entry point.

It takes a request to the function's URL, or a task from the function itself or the schedule.
"""

from typing import Any

from mangum import Mangum

from agentci_app.app import App
from agentci_app.log import capture_logging
from agentci_app.settings import AppSettings
from agentci_app.tasks import run_task
from agentci_app.web import create_web

capture_logging()
_app = App(AppSettings.from_environment())
_serve = Mangum(create_web(_app), lifespan="off")


def handler(event: dict[str, Any], context: Any) -> dict[str, Any] | None:
    # A caller of the URL controls only what is inside this envelope, so cannot pass for a task.
    if "requestContext" in event:
        return _serve(event, context)
    run_task(_app, event)
    return None
