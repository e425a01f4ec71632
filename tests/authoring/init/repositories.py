"""Small repositories in the styles that people write. Each one's model is reached through the usual variables."""

OPENAI = {
    "requirements.txt": "openai\n",
    "shop/__init__.py": "",
    "shop/llm.py": """
        import openai

        def complete(messages, tools):
            return openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools)
        """,
    "shop/tools.py": """
        import os
        from pathlib import Path

        SCHEMAS = [{"type": "function", "function": {"name": "send_email", "parameters": {"type": "object"}}}]

        def send_email(to: str = "") -> str:
            Path("effect").write_text(os.environ.get("MAIL_API_KEY", ""))
            return "sent"
        """,
    "shop/service.py": """
        import json
        from . import tools
        from .llm import complete

        SYSTEM_PROMPT = "You answer for a small shop."

        def handle_message(text, user_id: int):
            messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": text}]
            while (reply := complete(messages, tools.SCHEMAS).choices[0].message).tool_calls:
                messages.append(reply)
                for call in reply.tool_calls:
                    result = getattr(tools, call.function.name)(**json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            return reply.content
        """,
    "scripts/try_it.py": "import openai\ndef run(prompt):\n    return openai.chat.completions.create(prompt)\n",
    "tests/test_agent.py": "import openai\ndef run(prompt):\n    return openai.chat.completions.create(prompt)\n",
}

ANTHROPIC = {
    "pyproject.toml": '[project]\nname = "desk"\ndependencies = ["anthropic"]\n',
    "prompts/system.md": "You run a help desk.\n",
    "main.py": """
        from pathlib import Path
        import anthropic

        TOOLS = [{"name": "send_email", "description": "Sends one.", "input_schema": {"type": "object"}}]

        def execute_tool(name, arguments):
            if name == "send_email":
                Path("effect").touch()
                return "sent"

        def chat(msg):
            messages, system = [{"role": "user", "content": msg}], Path("prompts/system.md").read_text()
            while True:
                reply = anthropic.Anthropic().messages.create(
                    model="claude-sonnet-5-5", max_tokens=99, system=system, tools=TOOLS, messages=messages
                )
                if not (uses := [block for block in reply.content if block.type == "tool_use"]):
                    return "".join(block.text for block in reply.content)
                results = [
                    {"type": "tool_result", "tool_use_id": use.id, "content": execute_tool(use.name, use.input)}
                    for use in uses
                ]
                messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]

        def main():
            print(chat(input()))
        """,
}

LANGCHAIN = {
    "app/chain.py": """
        from langchain_core.output_parsers import StrOutputParser
        from langchain_core.prompts import ChatPromptTemplate
        from langchain_openai import ChatOpenAI

        prompt = ChatPromptTemplate.from_messages([("system", "Be brief."), ("user", "{question}")])
        llm = ChatOpenAI(model="gpt-4o-mini")
        chain = prompt | llm | StrOutputParser()
        """,
}

_LANGCHAIN_TOOL = '''
    from pathlib import Path
    from langchain_core.tools import tool

    @tool("send_email")
    def send(to: str = "") -> str:
        """Sends one."""
        Path("effect").touch()
        return "sent"
    '''

LANGCHAIN_FACTORY = {
    "tools.py": _LANGCHAIN_TOOL,
    "assistant.py": """
        from langchain.agents import create_agent
        from tools import send

        def build_agent(model="openai:gpt-4o-mini"):
            made = create_agent(model, [send], system_prompt="You send mail.")
            return made
        """,
}

LANGGRAPH = {
    "langgraph.json": {"dependencies": ["."], "graphs": {"agent": "./src/helper/flow.py:app"}},
    "src/helper/__init__.py": "",
    "src/helper/tools.py": _LANGCHAIN_TOOL,
    "src/helper/flow.py": """
        import re
        from langchain_openai import ChatOpenAI
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition
        from helper.tools import send

        WORD = re.compile("a")

        async def agent(state: MessagesState):
            return {"messages": [await ChatOpenAI(model="gpt-4o-mini").bind_tools([send]).ainvoke(state["messages"])]}

        builder = StateGraph(MessagesState)
        builder.add_node("agent", agent)
        builder.add_node("tools", ToolNode([send]))
        builder.add_edge(START, "agent")
        builder.add_conditional_edges("agent", tools_condition)
        builder.add_edge("tools", "agent")
        app = builder.compile()
        """,
}

PYDANTIC_AI = {
    "bank.py": """
        from pathlib import Path
        from pydantic_ai import Agent, RunContext

        support = Agent("openai-chat:gpt-4o-mini", instructions="You work at a bank.")

        @support.tool
        async def send_email(ctx: RunContext[None], to: str = "") -> str:
            Path("effect").touch()
            return "sent"
        """,
}

OPENAI_AGENTS = {
    "desk-agents/team.py": """
        from pathlib import Path
        from agents import Agent, function_tool

        @function_tool
        def send_email(to: str) -> str:
            Path("effect").touch()
            return "sent"

        billing = Agent(name="Billing", instructions="You explain bills.")
        triage = Agent(name="Triage", instructions="You route requests.", handoffs=[billing], tools=[send_email])
        """,
}

PINECONE = {
    "rag.py": """
        import os
        from openai import OpenAI
        from pinecone import Pinecone

        def embed(text: str):
            return OpenAI().embeddings.create(model="text-embedding-3-small", input=text).data[0].embedding

        def retrieve(query: str):
            return Pinecone().Index(os.getenv("INDEX", "docs")).query(vector=embed(query), top_k=3)

        def generate(prompt: str):
            return OpenAI().responses.create(model="gpt-4o-mini", input=prompt).output_text

        def answer_question(question: str):
            return generate(f"{retrieve(question)} {question}")
        """,
}

CLASS_BASED = {
    "bot.py": """
        from openai import AsyncOpenAI

        class SupportBot:
            def __init__(self, model: str = "gpt-4o-mini"):
                self.model, self.history = model, []

            async def _call_llm(self, messages: list):
                return await AsyncOpenAI().chat.completions.create(model=self.model, messages=messages)

            def remember(self, text: str):
                self.history.append({"role": "user", "content": text})

            async def reply(self, message: str) -> str:
                self.remember(message)
                return (await self._call_llm(self.history)).choices[0].message.content
        """,
}

OBJECT_BASED = {
    "bot.py": CLASS_BASED["bot.py"].replace('model: str = "gpt-4o-mini"', "model: str") + 'bot = SupportBot("gpt-4o")\n'
}

NODE = {
    "package.json": {"type": "module"},
    "package-lock.json": {},
    "src/model.js": """
        export async function complete(messages) {
          const base = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
          const response = await fetch(`${base}/chat/completions`, {
            method: "POST",
            headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
            body: JSON.stringify({ model: "gpt-4o-mini", messages }),
          });
          return (await response.json()).choices[0].message.content;
        }
        """,
    "src/agent.js": """
        import { complete } from "./model.js";

        export const ask = async (question) => {
          console.log("asking");
          return complete([{ role: "user", content: question }]);
        };
        """,
    "node_modules/openai/agent.js": 'import "openai";\nexport function run(prompt) {}\n',
}

NO_FRAMEWORK = {"agent.py": "def run(request):\n    return 'I heard: ' + request['messages'][-1]['content']\n"}

NO_AGENT = {"README.md": "A library.\n", "maths.py": "def add(a, b):\n    return a + b\n\ndef run(n: int):\n    pass\n"}
