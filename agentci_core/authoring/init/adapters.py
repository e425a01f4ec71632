"""Writes small adapter files for agents that AgentCI cannot call directly."""

import json

from agentci_core.authoring.init.modules import dotted_name

_PYTHON = '''\
"""How AgentCI reaches the agent."""

{imports}

agent = {made}
'''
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


def python_adapter(file: str, name: str) -> tuple[str, str]:
    """Returns the name and text of an adapter for a function that builds the agent."""
    module = dotted_name(file).removeprefix("src.")
    if all(part.isidentifier() for part in module.split(".")):
        imports, factory = f"from {module} import {name}", name
    else:
        imports, factory = "from importlib import import_module", f"import_module({json.dumps(module)}).{name}"
    return "agentci_adapter.py", _PYTHON.format(imports=imports, made=f"{factory}()")


def node_adapter(file: str, name: str, parameter: str) -> tuple[str, str]:
    """Returns the name and text of a script that makes a JavaScript function into a command agent."""
    argument = "messages" if parameter in ("messages", "history") else "messages.at(-1).content"
    return "agentci_adapter.mjs", _NODE.format(path=json.dumps(f"./{file}"), name=json.dumps(name), argument=argument)
