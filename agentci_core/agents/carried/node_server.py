"""Speaks to the preload in a Node.js process. A connection carries one request at a time, in frames.

    preload: {"type": "ask", "program", "trial", "method", "url", "headers", "whole"} and the request's body
    server:  {"status", "headers"} and the body that the program is to get, or
             {"follow", "screened"}: send it, and pass on its reply if it is to be followed, or
             {} if the program is unknown
    preload: {"type": "head", "status", "headers"}
             {"type": "chunk"} and more of the decompressed reply, any number of times
             {"type": "end", "how"}, as `calls.py` explains
    server:  {"stop"} after each chunk and the end, if the reply is screened

Between requests, the preload may report {"type": "failed", "program", "trial", "url", "status"} for a request that it
did not follow.

Unlike Python's hooks, which ask `call_server.py`, the preload reads nothing, so it sends every POST and each chunk.
"""

import socket
from collections.abc import Mapping
from typing import Any

from agentci_core.agents.carried.calls import ABORTED, CarriedCall, header_texts, model_call
from agentci_core.agents.carried.programs import Program
from agentci_core.agents.frame_socket import FrameConnection
from agentci_core.runtime.traffic.asking import frame

_OVER = "The trial has ended."


class NodeConnection(FrameConnection):
    def __init__(self, client: socket.socket, programs: Mapping[str, Program]) -> None:
        super().__init__(client)
        self._programs = programs
        self._call: CarriedCall | None = None
        self._is_screened = False

    def handle(self, fields: dict[str, Any], payload: bytes) -> None:
        program, trial = self._programs.get(fields.get("program", "")), fields.get("trial")
        match fields["type"]:
            case "ask":
                request = model_call(fields["method"], fields["url"], fields["headers"], payload)
                self._call = CarriedCall(program, request, trial) if program else None
                self.answer_with(self._decide(self._call, is_whole=fields["whole"]))
            case "failed" if program:
                CarriedCall(program, model_call("GET", fields["url"], {}, b""), trial).failed(fields.get("status"))
            case "head" if self._call:
                self._call.head(fields["status"], header_texts(fields["headers"]))
            case "chunk" | "end" if self._call:
                is_late = self._call.has_ended
                if fields["type"] == "chunk":
                    self._call.chunk(payload)
                else:
                    self._call.end(str(fields["how"]))
                if self._is_screened:
                    self.answer_with(_ready(frame({"stop": _OVER if is_late else self._call.stopped})))

    def close(self) -> None:
        super().close()
        if self._call:
            self._call.end(ABORTED)

    async def _decide(self, call: CarriedCall | None, *, is_whole: bool) -> bytes:
        if not call:  # its process has outlived its program
            return frame({})
        call.catch_up = self.read
        if reply := await (call.decide() if is_whole else call.decide_unread()):
            return frame({"status": reply.status, "headers": reply.headers}, reply.body)
        self._is_screened = call.is_screened
        return frame({"follow": call.is_model_call, "screened": self._is_screened})


async def _ready(data: bytes) -> bytes:
    return data
