"""What an HTTP agent's response means."""

from typing import cast

from aiohttp import ClientResponse

from agentci_core.agents.answers import answer_from, answer_from_text, crashed, decoded, storable
from agentci_core.agents.refusals import Refusal, refusal_for_status
from agentci_core.errors import InputError
from agentci_core.matching import TooSlowError, in_time
from agentci_core.model.scenario import Check, Scenario
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt


class ResponseReader:
    def __init__(self, response_path: str | None, file: object) -> None:
        self._path, self._file = response_path, file
        if response_path:
            from agentci_core.json_paths import compile_path, rooted

            try:
                compile_path(rooted(response_path))
            except ValueError as error:
                why = f"agent_http.response_path is not a JSON path: {error}."
                raise InputError(why, fix="Write it like $.choices[0].message.content", file=file) from error

    async def read(
        self, scenario: Scenario, response: ClientResponse, body: bytearray, latency_ms: float
    ) -> Answer | Refusal:
        status = response.status
        text = _text(body, response.charset)
        checks = [check for check in scenario.checks if check.type == "status_code"]
        if status >= 300:
            reason = f"The agent gave HTTP {status}: {excerpt(response.headers.get('Location') or text.strip(), 600)}"
            refusal = refusal_for_status(status, storable(reason), response.headers.get("Retry-After", ""))
            if refusal and not any(_expects(check, status) for check in checks):
                return refusal
            if not checks:
                return crashed(reason, latency_ms, status)
        elif self._path:
            document = decoded(text)
            if found := await self._find(self._path, document):
                return _selected(document, found[0] if len(found) == 1 else found, latency_ms, status)
            if not checks:
                return crashed(f"The response has nothing at {self._path}: {excerpt(text, 600)}", latency_ms, status)
        return answer_from_text(text, latency_ms, status)

    async def _find(self, path: str, document: object) -> list[object]:
        from agentci_core.json_paths import find, rooted

        try:
            return await in_time(lambda: find(rooted(path), document), path)
        except TooSlowError as error:
            raise InputError(f"agent_http.response_path: {error}", file=self._file) from None


def _text(body: bytearray, charset: str | None) -> str:
    try:
        text = body.decode(charset or "utf-8", errors="replace")
    except (LookupError, ValueError):  # no such charset
        text = body.decode(errors="replace")
    return cast(str, storable(text.removeprefix("\ufeff")))


def _expects(check: Check, status: int) -> bool:
    """A key that is refused, or a rate limit, must not pass for the `4xx` that a scenario wants of a bad request."""
    wanted: list[str] = getattr(check, "value", [])
    return not check.negate and (str(status) in wanted or (status >= 500 and "5xx" in wanted))


def _selected(document: object, part: object, latency_ms: float, status: int) -> Answer:
    """The selected part is the answer. Tool calls, passages and usage may still lie at the document's top."""
    top = document if isinstance(document, dict) else {}
    beside = {key: top[key] for key in ("tool_calls", "retrieved", "usage") if key in top}
    message = part if isinstance(part, dict) and ("response" in part or "content" in part) else {"response": part}
    return answer_from(beside | message, latency_ms, status)
