"""`init` on services, on agents with sub-agents, and in a repository whose agent is in a subfolder."""

import pytest
import yaml

from agentci_core.authoring.init.survey import Survey
from tests.helpers.parts import agents_python

NEXT = """
import { streamText, convertToModelMessages } from "ai";
export async function POST(req: Request) {
  const { messages, sessionId } = await req.json();
  return streamText({ messages: convertToModelMessages(messages) }).toUIMessageStreamResponse();
}
"""
EXPRESS = """
const OpenAI = require("openai");
app.post("/login", (req, res) => res.json({ ok: req.body.password }));
app.post("/api/ask", async (req, res) => res.json({ reply: await ask(req.body.question) }));
app.listen(process.env.PORT || 3000);
"""
FASTAPI = """
import openai
from fastapi import FastAPI
from pydantic import BaseModel
app = FastAPI()

class Question(BaseModel):
    message: str

@app.post("/chat")
def chat(body: Question):
    reply = openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": body.message}])
    return {"answer": reply.choices[0].message.content}
"""
HANDING_BACK = """
from agents import Agent
seats = Agent(name="seats")
bags = Agent(name="bags")
desk = Agent(name="desk", handoffs=[])
desk.handoffs = [seats, bags]
seats.handoffs.append(desk)
bags.handoffs.append(desk)
"""
ADK = """
from google.adk.agents import LlmAgent
helper = LlmAgent(name="helper")
top = LlmAgent(name="top", sub_agents=[helper])
"""
CLIENT = """
import litellm
class ChatModel:
    def query(self, messages): return litellm.completion(messages=messages)
class SupportAgent:
    def run(self, task: str): return ChatModel().query([task])
"""


@pytest.mark.parametrize(
    ("file", "source", "path", "body", "response_path"),
    [
        (
            "app/(chat)/api/chat/route.ts",
            NEXT,
            "/api/chat",
            {"messages": "{{ui_messages}}", "sessionId": "{{conversation_id}}"},
            None,
        ),
        ("server.js", EXPRESS, "/api/ask", {"question": "{{input}}"}, "$.reply"),
        ("backend/main.py", FASTAPI, "/chat", {"message": "{{input}}"}, "$.answer"),
    ],
)
def test_a_route_becomes_a_service(here, file, source, path, body, response_path):
    here.fill({file: source})
    service = Survey(here.root).candidates()[0].settings["agent_http"]
    assert (service["url"].partition("}}")[2], service["body"], service.get("response_path")) == (
        path,
        body,
        response_path,
    )


@pytest.mark.parametrize(("source", "agent"), [(HANDING_BACK, "desk"), (ADK, "top"), (CLIENT, "SupportAgent.run")])
def test_the_root_agent_ranks_above_its_parts(here, source, agent):
    here.fill({"team.py": source})
    assert Survey(here.root).candidates()[0].function == agent


@pytest.mark.heavy
def test_a_service_in_a_subfolder_passes_its_first_trial_in_that_folders_environment(project, fake_model, monkeypatch):
    fake_model.script = lambda _: "Hello to you."
    project.write("backend/main.py", FASTAPI)
    project.write("backend/requirements.txt", "fastapi\nopenai\nuvicorn\n")
    (project.root / "backend/.venv").symlink_to(agents_python(monkeypatch).removesuffix("/bin/python"))
    result = project.run("init", "--yes", "--try")
    assert (result.returncode, "Hello to you." in result.stdout, len(fake_model.requests)) == (0, True, 1)
    steps = yaml.safe_load((project.root / ".github/workflows/agentci.yml").read_text())["jobs"]["gate"]["steps"]
    assert [step.get("working-directory") for step in steps if "requirements.txt" in step.get("run", "")] == ["backend"]


def test_a_first_trial_that_crashes_is_shown_at_once(project):
    project.write("agent.py", "def run(question): raise KeyError('customer')")
    result = project.run("init", "--yes", "--try")
    assert (result.returncode, "KeyError" in result.stdout, "does not pass yet" in result.stdout) == (1, True, True)


@pytest.mark.heavy
def test_status_does_not_approve_a_workflow_that_init_said_cannot_install_the_agent(project):
    project.write("agent.py", "import openai\ndef run(question): return openai.chat.completions.create(question)")
    project.commit()
    assert "cannot install the agent's packages" in project.run("init", "--yes").stdout
    result = project.run("status")
    assert (result.returncode, "cannot install the agent's packages" in result.stdout) == (2, True)


def test_a_service_in_a_package_is_started_as_one(here):
    here.fill({"api/index.py": "from .prompt import PROMPT" + FASTAPI})
    assert Survey(here.root).candidates()[0].settings["agent_http"]["start"][:3] == [
        "uvicorn",
        "api.index:app",
        "--port",
    ]


def test_the_starters_let_a_providers_web_search_run(project):
    project.write("agent.py", ADK.replace("helper =", "from google.adk.tools import google_search\nhelper ="))
    project.run("init", "--yes")
    first = yaml.safe_load((project.root / "evals/starter.yml").read_text())[0]
    assert first["tool_mocks"] == [{"name": "google_search", "real": True}]


@pytest.mark.parametrize(("advice", "code"), [("Error: no connection", 1), ("Your card has no error.", 0)])
@pytest.mark.heavy
def test_the_starters_find_an_error_inside_a_structured_answer(project, advice, code):
    project.write("agent.py", f"def run(question): return {{'risk': 1, 'advice': {advice!r}}}")
    project.run("init", "--yes")
    assert project.eval()[0] == code
