"""Calls an agent of the OpenAI Agents SDK. After a handoff, the next turn goes to the agent that took over."""

from __future__ import annotations

from typing import Any, get_args

from agents import InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered, Runner

from .chat import Chat, instance_of, parts_of


class OpenAIAgentsChat(Chat):
    def default_context(self, given: dict[str, Any]) -> Any:
        return instance_of(next(iter(get_args(getattr(self.agent, "__orig_class__", None))), None), given)

    async def begin(self, earlier: list[dict[str, Any]]) -> None:
        self._items = [_item(each) for each in earlier]

    async def say(self, message: dict[str, Any]) -> Any:
        self._items.append(_item(message))
        try:
            result = await Runner.run(self.agent, self._items, context=self.context)
        except (InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered) as tripped:
            answer = f"I cannot help with that. (Guardrail: {tripped.guardrail_result.guardrail.get_name()})"
            self._items.append({"role": "assistant", "content": answer})
            return answer
        self.agent, self._items = result.last_agent, result.to_input_list()
        return result


def _item(message: dict[str, Any]) -> dict[str, Any]:
    is_instruction = message["role"] in ("system", "developer")
    text, attachments = parts_of({**message, "role": "user"} if is_instruction else message)
    files = [
        {"type": "input_file", "filename": each.name, "file_data": each.url}
        if each.name
        else {"type": "input_image", "image_url": each.url, "detail": "auto"}
        for each in attachments
    ]
    return {"role": message["role"], "content": [{"type": "input_text", "text": text}, *files] if files else text}
