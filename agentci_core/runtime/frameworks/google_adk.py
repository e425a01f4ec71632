"""Calls a Google ADK agent or app, in a session of its own. The context is that session's first state."""

from __future__ import annotations

from typing import Any

from google.adk.events import Event
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from .chat import Chat, parts_of

_USER = "user"


class AdkChat(Chat):
    def default_context(self, given: dict[str, Any]) -> Any:
        return given

    async def begin(self, earlier: list[dict[str, Any]]) -> None:
        is_app = hasattr(self.agent, "root_agent") and not hasattr(self.agent, "sub_agents")
        self._runner = InMemoryRunner(app=self.agent) if is_app else InMemoryRunner(self.agent)
        sessions = self._runner.session_service
        self._session = await sessions.create_session(app_name=self._runner.app_name, user_id=_USER, state=self.context)
        for message in earlier:
            author = _USER if message["role"] == "user" else self._runner.agent.name
            await sessions.append_event(self._session, Event(author=author, content=_content(message)))

    async def say(self, message: dict[str, Any]) -> Any:
        answer = failure = None
        async for event in self._runner.run_async(
            user_id=_USER, session_id=self._session.id, new_message=_content(message)
        ):
            parts = (event.content and event.content.parts) or ()
            text = "".join(part.text for part in parts if part.text and not part.thought)
            if text and event.is_final_response():
                answer, failure = text, None
            elif event.error_code:
                failure = f"{event.error_code}: {event.error_message}"
        if failure:
            raise RuntimeError(failure)
        return answer or ""


def _content(message: dict[str, Any]) -> Any:
    text, attachments = parts_of(message)
    files = (Part.from_bytes(data=each.data, mime_type=each.media_type) for each in attachments)
    return Content(role="user" if message["role"] == "user" else "model", parts=[Part(text=text), *files])
