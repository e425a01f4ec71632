"""A library's help desk: a LangGraph loop of one model and three tools."""

from functools import cache
from typing import Any

import library
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

MODEL = "gpt-6-luna"
PROMPT = """You work at a library's help desk.
Find a book in the catalogue before you say anything about it.
Check that a copy is free before you reserve it, and give the member the reservation's id."""


@tool
def search_catalogue(query: str) -> list[dict[str, Any]]:
    """Finds books by words of their title or author."""
    return library.search(query)


@tool
def count_free_copies(book_id: int) -> int:
    """Says how many copies are on the shelf."""
    return library.free_copies(book_id)


@tool
def reserve_book(book_id: int, member_email: str) -> dict[str, str]:
    """Sets a copy aside for a member."""
    return {"reservation_id": library.reserve(book_id, member_email)}


TOOLS = [search_catalogue, count_free_copies, reserve_book]


@cache  # made on first use, so that the module loads without a key
def model() -> Any:
    # On Chat Completions, this model takes tools only without reasoning.
    return ChatOpenAI(model=MODEL, reasoning_effort="none", use_responses_api=False).bind_tools(TOOLS)


def think(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model().invoke([SystemMessage(PROMPT), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile()


def ask(question: str) -> str:
    return str(graph.invoke({"messages": [("user", question)]})["messages"][-1].text)


if __name__ == "__main__":
    print(ask("Please reserve Middlemarch for me. I am ada@lovelace.org."))
