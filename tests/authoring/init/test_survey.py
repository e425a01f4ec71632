import os

import pytest

from agentci_core.authoring.init.survey import Survey
from tests.authoring.init import repositories as styles

AGENT = "import openai\ndef run(question):\n    return openai.chat.completions.create(question)\n"
MAIL = ["send_email"]


@pytest.mark.parametrize(
    ("style", "agent", "frameworks", "tools", "prompts"),
    [
        ("OPENAI", "shop/service.py:handle_message", {"OpenAI"}, MAIL, ["shop/service.py:SYSTEM_PROMPT"]),
        ("ANTHROPIC", "main.py:chat", {"Anthropic"}, ["execute_tool"], ["prompts/system.md"]),
        ("LANGCHAIN", "app/chain.py:chain.ainvoke", {"LangChain", "OpenAI"}, [], []),
        (
            "LANGCHAIN_FACTORY",
            "assistant.py:build_agent",
            {"LangChain", "OpenAI"},
            MAIL,
            ["assistant.py:system_prompt"],
        ),
        ("LANGGRAPH", "src/helper/flow.py:app.ainvoke", {"LangChain", "LangGraph", "OpenAI"}, MAIL, []),
        ("PYDANTIC_AI", "bank.py:support", {"Pydantic AI", "OpenAI"}, MAIL, ["bank.py:instructions"]),
        ("OPENAI_AGENTS", "desk-agents/team.py:triage", {"OpenAI Agents"}, MAIL, ["desk-agents/team.py:instructions"]),
        ("PINECONE", "rag.py:answer_question", {"OpenAI", "Pinecone"}, [], []),
        ("CLASS_BASED", "bot.py:SupportBot.reply", {"OpenAI"}, [], []),
        ("OBJECT_BASED", "bot.py:bot.reply", {"OpenAI"}, [], []),
        ("NODE", "src/agent.js:ask", {"OpenAI"}, [], []),
        ("NO_FRAMEWORK", "agent.py:run", set(), [], []),
    ],
)
def test_the_agent_ranks_first_with_its_frameworks_tools_and_prompts(here, style, agent, frameworks, tools, prompts):
    here.fill(getattr(styles, style))
    survey = Survey(here.root)
    best = survey.candidates()[0]
    traits = survey.traits(best.file)
    assert str(best) == agent
    assert {each.title for each in traits.frameworks} == frameworks
    assert [tool.name for tool in traits.tools] == tools
    assert traits.prompts == prompts


@pytest.mark.parametrize("in_git", [True, False])
def test_what_git_ignores_is_not_read(here, in_git):
    here.fill({".gitignore": "old/\n", "old/agent.py": AGENT, "a/.gitignore": "agent.py", "a/agent.py": AGENT})
    if in_git:
        here.commit()
    here.fill({"env/lib/site-packages/agent.py": AGENT, "deep/er/new.py": AGENT})
    assert list(map(str, Survey(here.root).candidates())) == ["deep/er/new.py:run"]
    assert (here.root / ".git").exists() == in_git


def test_files_that_do_not_parse_or_open_are_skipped(here):
    here.fill(
        {
            "agent2.py": "import openai\nprint 'old'\n",
            "agent3.py": b"import openai\x00\xff",
            "agent4.py": "import openai\nx = " + "(" * 5000,
            "agent5.py": "import openai, agent2\ndef f(q: str):\n    return " + "a()." * 900 + "b()\n",
            "langgraph.json": "[1",
            "gone_agent.py": AGENT,
            "latin.py": b"# coding: latin-1\r\n# \xe9\r\nimport agent2\r\n" + AGENT.encode(),
        }
    )
    here.commit()
    (here.root / "gone_agent.py").unlink()
    os.mkfifo(here.root / "gone_agent.py")
    (here.root / "loop_agent.py").symlink_to("loop_agent.py")
    assert list(map(str, Survey(here.root).candidates())) == ["latin.py:run"]


def test_a_package_of_the_project_called_agents_is_no_framework(here):
    here.fill({"agents/__init__.py": "class Agent: ...\n", "main.py": "from agents import Agent\nagent = Agent()\n"})
    assert Survey(here.root).candidates() == []


def test_the_agent_is_found_among_many_files_that_use_its_library(here):
    here.fill({f"jobs/job_{number}.py": AGENT for number in range(100)} | {"zoo/keeper/agent.py": AGENT})
    assert str(Survey(here.root).candidates()[0]) == "zoo/keeper/agent.py:run"


@pytest.mark.parametrize(
    ("signature", "settings", "context"),
    [
        ("run(words)", {"agent_input": "text"}, {}),
        ("run(q: str, history=None)", {}, {}),
        ("run(messages, thread_id)", {}, {}),
        ("run(query, *, tenant: str, page: int)", {}, {"tenant": "1", "page": 1}),
    ],
)
def test_a_function_gets_the_arguments_that_it_needs(here, signature, settings, context):
    here.write("agent.py", AGENT.replace("run(question)", signature))
    (found,) = Survey(here.root).candidates()
    assert found.settings == {"agent_entry": "agent.py", "agent_function": "run"} | settings
    assert found.context == context


@pytest.mark.parametrize("signature", ["run()", "run(state)", "run(request: Request)", "run(question, client)"])
def test_a_function_that_no_scenario_could_call_is_not_offered(here, signature):
    here.write("agent.py", AGENT.replace("run(question)", signature))
    assert Survey(here.root).candidates() == []
