"""Lists the attributes in which each tracing convention keeps what a span did. The first one that a span has counts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

KIND, INPUT, OUTPUT = "openinference.span.kind", "input.value", "output.value"
"""Export formats that have no attributes of their own are given OpenInference's."""

Kind = Literal["agent", "chain", "model", "tool", "retrieval", "aside"]
"""An aside, such as a guardrail or an embedding, says nothing of what the agent was asked or what it answered."""

OPERATION = "gen_ai.operation.name"
_KIND_NAMES = (
    OPERATION,
    "ai.operationId",
    KIND,
    "traceloop.span.kind",
    "langsmith.span.kind",
    "mlflow.spanType",
    "langfuse.observation.type",
    "llm.request.type",
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject"), "agent"),
    **dict.fromkeys(("chain", "workflow", "invoke_workflow", "task"), "chain"),
    **dict.fromkeys(("llm", "chat", "chat_model", "generation", "completion", "call_llm"), "model"),
    **dict.fromkeys(("text_completion", "generate_content", "dogenerate", "dostream"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "reranker"), "retrieval"),
    **dict.fromkeys(("embedding", "embeddings", "ai.embed", "ai.embedmany", "doembed", "create_agent"), "aside"),
    **dict.fromkeys(("guardrail", "evaluator", "prompt", "parser", "event"), "aside"),
}
_GENAI_OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "model"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
}
_OF_A_MODEL = {"gen_ai.request.model", "gen_ai.prompt.0.content", "gen_ai.input.messages", "request_data"}
_OF_A_MODEL |= {"gen_ai.prompt", "gcp.vertex.agent.llm_request", "llm.input_messages", "llm.prompts.0.content"}
_GENERIC_INPUTS = (INPUT, "traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs")
_GENERIC_OUTPUTS = (OUTPUT, "traceloop.entity.output", "langfuse.observation.output", "mlflow.spanOutputs")

INPUTS = (
    "gen_ai.input.messages",
    "llm.input_messages",
    "ai.prompt.messages",
    "ai.prompt",
    "gen_ai.prompt",
    "llm.prompts",
    "gcp.vertex.agent.llm_request",
    *_GENERIC_INPUTS,
    "langfuse.trace.input",
    "pydantic_ai.all_messages",
    "request_data",
)
OUTPUTS = (
    "gen_ai.output.messages",
    "llm.output_messages",
    "ai.response.toolCalls",
    "ai.response.text",
    "ai.response.object",
    "ai.result.text",
    "gen_ai.completion",
    "llm.completions",
    "gcp.vertex.agent.llm_response",
    "gen_ai.output",
    "final_result",
    *_GENERIC_OUTPUTS,
    "langfuse.trace.output",
    "response_data",
)
AGENT_NAMES = ("gen_ai.agent.name", "agent.name", "traceloop.entity.name")
HANDOFF_SPAN = "handoff to "
"""Starts the name that OpenInference gives to a handoff of the OpenAI Agents SDK."""
TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
TOOL_IDS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool_call.id", "tool.id")
ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.arguments",
    "gen_ai.tool.args",
    "gen_ai.tool.input",
    "tool_arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
    *_GENERIC_INPUTS,
    "gen_ai.prompt",
)
RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.result",
    "gen_ai.tool.output",
    "tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
    "gen_ai.output",
    *_GENERIC_OUTPUTS,
    "gen_ai.completion",
)
QUERIES = ("gen_ai.retrieval.query.text", *_GENERIC_INPUTS)
DOCUMENTS = ("gen_ai.retrieval.documents", "retrieval.documents", *_GENERIC_OUTPUTS)
REQUESTED_MODEL, RESPONSE_MODEL = "gen_ai.request.model", "gen_ai.response.model"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
USAGE = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    "completion_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
    "reasoning_tokens": ("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
    "cached_tokens": ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    "cache_write_tokens": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
    ),
}
"""The attributes for each token count, by the count's name in OpenAI's `usage`."""

NUMBERED = {
    "gen_ai.prompt",
    "gen_ai.completion",
    "llm.prompts",
    "llm.completions",
    "llm.input_messages",
    "llm.output_messages",
    "retrieval.documents",
}
"""Lists that may be spread over attributes, as in `gen_ai.prompt.0.role`."""

_NAMES = {*_KIND_NAMES, *INPUTS, *OUTPUTS, *TOOL_NAMES, *TOOL_IDS, *ARGUMENTS, *RESULTS, *QUERIES, *DOCUMENTS}
_GROUPS = {name[: dot.start()] for name in _NAMES | {REQUESTED_MODEL} for dot in re.finditer(r"\.", name)}


def flatten(attributes: dict[str, Any]) -> dict[str, Any]:
    """Flattens nested attributes, as Phoenix writes them. Only known groups are opened, so that objects stay whole."""
    for key in _GROUPS.intersection(attributes):
        if isinstance(group := attributes[key], dict):
            attributes = attributes | flatten({f"{key}.{name}": part for name, part in group.items()})
    return attributes


def kind_of(attributes: dict[str, Any]) -> Kind | None:
    """Returns a span's kind in any convention, or None if it does not say."""
    for name in _KIND_NAMES:
        if said := attributes.get(name):
            said = str(said).lower().strip('" ')
            if kind := _KINDS.get(said) or _KINDS.get(said.rpartition(".")[2]):
                return kind
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if "pydantic_ai.all_messages" in attributes or "all_messages_events" in attributes:
        return "agent"
    return "model" if attributes.keys() & _OF_A_MODEL else None


def genai_kind(attributes: Mapping[str, Any]) -> Kind | None:
    """Returns the kind of a span that follows OpenTelemetry's own GenAI conventions, or None for any other.

    Capture reads only these, and counts an embedding as a model call, since it costs money.
    """
    operation = attributes.get(OPERATION)
    if operation is not None:
        return _GENAI_OPERATIONS.get(operation)
    if TOOL_NAMES[0] in attributes:
        return "tool"
    return "model" if REQUESTED_MODEL in attributes else None


def numbered_list(attributes: dict[str, Any], name: str) -> Any:
    """Rebuilds the list that is spread over `name.0.role`, `name.0.content`, `name.1.role` and so on."""
    tree: dict[str, Any] = {}
    prefix = f"{name}."
    for key, value in attributes.items():
        if key.startswith(prefix) and key[len(prefix) : len(prefix) + 1].isdigit():
            *path, leaf = key[len(prefix) :].split(".")
            branch = tree
            for part in path:
                branch = branch.setdefault(part, {})
            branch[leaf] = value
    return _listed(tree) if tree else None


def _listed(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if tree and all(map(str.isdigit, tree)):
        return [_listed(tree[key]) for key in sorted(tree, key=int)]
    return {key: _listed(part) for key, part in tree.items()}
