"""Calls a Pydantic AI agent."""

from __future__ import annotations

from typing import Any

from pydantic_ai.messages import BinaryContent, ModelRequest, ModelResponse, TextPart, UserPromptPart

from .chat import Chat, instance_of, parts_of


class PydanticChat(Chat):
    def default_context(self, given: dict[str, Any]) -> Any:
        return instance_of(self.agent.deps_type, given)

    async def begin(self, earlier: list[dict[str, Any]]) -> None:
        self._history = [_message(each) for each in earlier]
        if earlier:  # it adds its system prompt only to a conversation that has no history
            self._history.insert(0, ModelRequest(await self.agent.system_prompt_parts(deps=self.context)))

    async def say(self, message: dict[str, Any]) -> Any:
        result = await self.agent.run(_prompt(message), deps=self.context, message_history=self._history)
        self._history = result.all_messages()
        return result


def _prompt(message: dict[str, Any]) -> Any:
    text, attachments = parts_of(message)
    return (
        [text, *(BinaryContent(each.data, media_type=each.media_type) for each in attachments)] if attachments else text
    )


def _message(message: dict[str, Any]) -> Any:
    prompt = _prompt(message)
    return ModelRequest([UserPromptPart(prompt)]) if message["role"] == "user" else ModelResponse([TextPart(prompt)])
