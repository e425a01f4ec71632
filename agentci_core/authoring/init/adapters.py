"""Writes small adapter files for agents that AgentCI cannot call directly."""

import json

from agentci_core.authoring.init.modules import dotted_name

_PYTHON = '''\
"""How AgentCI reaches the agent."""

{imports}

agent = {made}
'''
_RUNNER = """

async def run(messages: list):
    return await Runner.run(agent, messages)
"""
_NODE = """\
// How AgentCI reaches the agent: the request comes on standard input, and the answer goes to standard output.
import {{ readFileSync }} from "node:fs";

console.log = console.info = console.error;
const exported = await import({path});
const agent = exported[{name}] ?? exported.default[{name}];
const {{ messages }} = JSON.parse(readFileSync(0, "utf8"));
const answer = await agent({argument});
process.stdout.write(JSON.stringify(answer), () => process.exit());
"""


def python_adapter(file: str, name: str, kind: str, *, is_factory: bool) -> tuple[str, str]:
    """Returns the name and text of an adapter for a factory function or an OpenAI Agents agent."""
    module = dotted_name(file).removeprefix("src.")
    imports = ["from agents import Runner"] if kind == "runner" else []
    if all(part.isidentifier() for part in module.split(".")):
        imports.append(f"from {module} import {name}")
        made = name
    else:
        imports.insert(0, "from importlib import import_module")
        made = f"import_module({json.dumps(module)}).{name}"
    text = _PYTHON.format(imports="\n".join(imports), made=made + "()" * is_factory)
    return "agentci_adapter.py", text.replace("\nagent = agent\n", "") + _RUNNER * (kind == "runner")


def node_adapter(file: str, name: str, parameter: str) -> tuple[str, str]:
    """Returns the name and text of a script that makes a JavaScript function into a command agent."""
    argument = "messages" if parameter in ("messages", "history") else "messages.at(-1).content"
    return "agentci_adapter.mjs", _NODE.format(path=json.dumps(f"./{file}"), name=json.dumps(name), argument=argument)
