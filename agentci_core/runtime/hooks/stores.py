"""Captures the passages that ChromaDB and Pinecone return. Neither has hooks, so their public methods are wrapped."""

from __future__ import annotations

import importlib
import json
import os
from typing import Any

from .. import tracing
from ..serialization import field, snapshot
from . import after, guarded

_TEXT_FIELDS = ("text", "chunk_text", "content", "page_content", "document", "context")


def hook_chroma(_: Any) -> None:
    for name in ("Collection", "AsyncCollection"):
        after(getattr(importlib.import_module(f"chromadb.api.models.{name}"), name), "query", _chroma_result)


@guarded("chromadb", "retrieval")
def _chroma_result(result: Any, _: int) -> None:
    if trace := tracing.current("retrieval"):
        documents = result["documents"]  # None if the query did not ask for them
        _add(trace, [None] if documents is None else [text for found in documents for text in found])


def confirm_pinecone(pinecone: Any) -> None:
    """Raises if Pinecone's layout is unknown. It imports its clients late, from modules that have moved before."""
    if not {"index", "db_data"}.intersection(os.listdir(pinecone.__path__[0])):
        raise ImportError("there is no pinecone.index")


def hook_pinecone(module: Any) -> None:
    for name in ("Index", "AsyncIndex", "_IndexAsyncio", "GrpcIndex", "GRPCIndex"):
        index: Any = vars(module).get(name)
        if index and index.__module__.startswith(module.__name__):  # not one that it imports from elsewhere
            after(index, "query", _pinecone_matches)
            if name != "GRPCIndex":
                after(index, "search", _pinecone_hits)


@guarded("pinecone", "retrieval")
def _pinecone_matches(response: Any, _: int) -> None:
    if trace := tracing.current("retrieval"):
        _add(trace, [passage(match.metadata) for match in response.matches])


@guarded("pinecone", "retrieval")
def _pinecone_hits(response: Any, _: int) -> None:
    if trace := tracing.current("retrieval"):
        _add(trace, [passage(hit.fields) for hit in response.result.hits])


def passage(fields: Any) -> str | None:
    """Returns a record's text, or else all its fields as JSON."""
    if not fields:
        return None
    texts = (text for name in _TEXT_FIELDS if isinstance(text := field(fields, name), str))
    return next(texts, None) or json.dumps(snapshot(fields), ensure_ascii=False)


def _add(trace: tracing.Trace, found: list[str | None]) -> None:
    """Records a retrieval. If it has matches but none has text, its passages are unknown, and not empty."""
    texts = [text for text in found if text is not None]
    trace.add("retrieval", passages=texts if texts or not found else None)
