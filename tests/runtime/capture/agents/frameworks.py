import json
from typing import TypedDict

import agents
import anthropic
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from opentelemetry import trace
from pydantic import BaseModel

CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 100}
CLAUDE_TOOLS = {**CLAUDE, "tools": [{"name": "lookup_order", "input_schema": {"type": "object"}}]}


def lookup_order(order_id: int) -> dict:
    """Finds an order."""
    if order_id == 13:
        raise LookupError("no such order")
    return {"order": order_id, "status": "shipped"}


def claude_results(message):
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": json.dumps(lookup_order(**block.input))}
        for block in message.content
    ]
    return [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


def claude(messages):
    client = anthropic.Anthropic()
    messages += claude_results(client.messages.create(messages=messages, **CLAUDE_TOOLS))
    return client.messages.create(messages=messages, **CLAUDE_TOOLS)


async def claude_streamed(messages):
    client = anthropic.AsyncAnthropic()
    async with client.messages.stream(messages=messages, **CLAUDE_TOOLS) as stream:
        messages += claude_results(await stream.get_final_message())
    return await client.messages.create(messages=messages, stream=True, **CLAUDE_TOOLS)


lookup_tool = tool(lookup_order)
gpt = ChatOpenAI(model="gpt-4o-mini", stream_usage=True)
graph = create_agent(gpt, [lookup_tool])


def langgraph(messages):
    return graph.invoke({"messages": messages})


async def langgraph_async(messages):
    return (await graph.ainvoke({"messages": messages}))["messages"][-1]


def langgraph_streamed(messages):
    for chunk, about in graph.stream({"messages": messages}, stream_mode="messages"):
        if about["langgraph_node"] == "model":
            yield chunk


def langgraph_claude(messages):
    return create_agent(ChatAnthropic(**CLAUDE), [lookup_tool]).invoke({"messages": messages})


def three_layers(messages):
    class Traced(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            with trace.get_tracer("t").start_as_current_span("chat") as span:
                span.set_attributes({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 10})
                return super()._generate(*args, **kwargs)

    @tool("lookup_order")
    def traced(order_id: int):
        """Finds an order."""
        with trace.get_tracer("t").start_as_current_span("tool", attributes={"gen_ai.tool.name": "lookup_order"}):
            return lookup_order(order_id)

    return create_agent(Traced(model="gpt-4o-mini"), [traced]).invoke({"messages": messages})


def other_provider(messages):
    usage = {"usage_metadata": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}}
    model = GenericFakeChatModel(messages=iter([AIMessage("a", **usage), AIMessage("It has shipped.", **usage)]))
    model.invoke(messages)
    lookup_tool.batch([{"order_id": 7}, {"order_id": 7}])
    return model.invoke(messages)


def awaits_approval(messages):
    approval = HumanInTheLoopMiddleware({"lookup_order": True})
    careful = create_agent(gpt, [lookup_tool], middleware=[approval], checkpointer=InMemorySaver())
    return careful.invoke({"messages": messages}, {"configurable": {"thread_id": "1"}})


def only_chooses(messages):
    return gpt.bind_tools([lookup_tool]).invoke(messages)


def structured(messages):
    class lookup_order(BaseModel):
        order_id: int

    return gpt.with_structured_output(lookup_order, method="function_calling").invoke(messages)


def skips_the_tool(messages):
    class State(TypedDict):
        answer: str

    builder = StateGraph(State).add_node("reply", lambda state: {"answer": "Hi."}).set_entry_point("reply")
    return builder.compile().invoke({"answer": ""})["answer"]


def failing_tool(messages):
    return lookup_tool.invoke({"order_id": 13})


def pydantic_agent(messages, model="openai-chat:gpt-4o-mini"):
    pydantic_ai.Agent.instrument_all()
    return pydantic_ai.Agent(model, tools=[lookup_order]).run(messages[-1]["content"])


def only_spans(messages):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    def reply(history, _):
        asks = [ToolCallPart("lookup_order", {"order_id": 7}) for _ in range(2)]
        parts = asks if len(history) == 1 else [TextPart("It has shipped.")]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=100, output_tokens=10))

    return pydantic_agent(messages, FunctionModel(reply))


def own_provider(messages):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    global exporter
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    assert trace.get_tracer_provider() is provider
    return only_spans(messages)


def exported(messages):
    return " ".join(span.name.split()[0] for span in exporter.get_finished_spans())


def sampled_out(messages):
    from opentelemetry.sdk.trace import TracerProvider, sampling

    tracer = TracerProvider(sampler=sampling.ALWAYS_OFF).get_tracer("t")
    model = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.usage.prompt_tokens": 5}
    model["gen_ai.usage.completion_tokens"] = 2
    asked = {"gen_ai.completion.0.tool_calls.0.name": "older", "gen_ai.completion.0.tool_calls.0.arguments": "{}"}
    with (
        tracer.start_as_current_span("framework", attributes=model),
        tracer.start_as_current_span("sdk", attributes=model | asked) as span,
    ):
        sampled = span.get_span_context().trace_flags.sampled
    parts = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "newer", "arguments": {"a": 1}}]}]
    tracer.start_span("chat", attributes=model | {"gen_ai.output.messages": json.dumps(parts)}).end()
    found = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '[{"id": "1", "content": "found"}]'}
    tracer.start_span("retrieval", attributes=found).end()
    return f"sampled: {sampled}"


def openai_agents(messages):
    def as_json(order_id: int) -> str:
        return json.dumps(lookup_order(order_id))

    finder = agents.function_tool(as_json, name_override="lookup_order")
    return agents.Runner.run(agents.Agent("shop", model="gpt-4o-mini", tools=[finder]), messages)
