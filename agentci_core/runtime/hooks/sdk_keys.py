"""Sees an SDK give up before it sends anything, as it does without a key. The agent may catch that, and apologise."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..traffic.exchange import report_not_sent


def hook_openai(openai: Any) -> None:
    for client in (openai.OpenAI, openai.AsyncOpenAI):
        _report_errors(client, "__init__")


def hook_anthropic(anthropic: Any) -> None:
    for client in (anthropic.Anthropic, anthropic.AsyncAnthropic):
        _report_errors(client, "post")


def hook_genai(genai: Any) -> None:
    _report_errors(genai.Client, "__init__")


def hook_botocore(signers: Any) -> None:
    _report_errors(signers.RequestSigner, "sign", lambda signer: signer.signing_name == "bedrock")


def _report_errors(owner: type, name: str, is_for_a_model: Callable[[Any], bool] = lambda _: True) -> None:
    method = getattr(owner, name)

    def report(instance: object, error: Exception) -> None:
        if not hasattr(error, "request") and is_for_a_model(instance):  # with a request, the traffic shows it
            report_not_sent(error)

    def plain(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except Exception as error:
            report(self, error)
            raise

    async def awaited(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            return await method(self, *args, **kwargs)
        except Exception as error:
            report(self, error)
            raise

    setattr(owner, name, functools.wraps(method)(awaited if inspect.iscoroutinefunction(method) else plain))
