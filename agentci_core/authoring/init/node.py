"""Finds agents in JavaScript and TypeScript. It matches patterns, and does not parse the code."""

import posixpath
import re
from collections.abc import Iterator

from agentci_core.authoring.init import frameworks
from agentci_core.authoring.init.adapters import node_adapter
from agentci_core.authoring.init.candidates import AgentCandidate, Tool
from agentci_core.authoring.init.python_entries import ENTRY_WORDS
from agentci_core.authoring.init.routes import node_routes
from agentci_core.authoring.init.sources import ProjectFiles, path_score

SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts")

_IMPORT = re.compile(r"""(?:\bfrom|\bimport\(?|\brequire\()\s*["']([^"'\n]+)["']""")
_STRING = re.compile(r"""["'`]([^"'`\s]{1,99})["'`]""")
_READS_REQUEST = re.compile(r"""readFileSync\(\s*(0|["']/dev/stdin["'])|(?<!input: )process\.stdin\b""")
_FUNCTION = re.compile(
    r"(?m)^(export )?(?:(?:async )?function (\w+) ?\(|const (\w+) = (?:async ?)?\()"
    r"\s*(\w+)[^,)]{0,80}(?:\)|,[^,)]{0,80}[=?])"
)
_TOOL = re.compile(
    r"""\bname: *["']([\w-]+)["'],\s*description\b|\b(?!function\b)(\w{1,64}): *(?:tool\()?\{\s*description: *["'`]"""
)


def entries_of(sources: ProjectFiles, file: str) -> Iterator[AgentCandidate]:
    """Yields a file's possible entry points: the script itself if it reads a request, and its exported functions."""
    text = sources.text(file)
    node = ["npx", "tsx"] if file.endswith("ts") else ["node"]
    score = path_score(file) + (7 if frameworks_in(closure(sources, file)) else -5)
    yield from node_routes(file, text, node, score)
    if _READS_REQUEST.search(text) and "messages" in text:
        yield AgentCandidate(file=file, score=score + 4, settings={"agent_command": [*node, file]})
    common = text.partition("module.exports")[2]
    for exported, declared, assigned, parameter in _FUNCTION.findall(text):
        name = declared or assigned
        if (exported or re.search(rf"\b{name}\b", common)) and parameter not in ("req", "request", "event"):
            adapter = node_adapter(file, name, parameter)
            yield AgentCandidate(
                file=file,
                function=name,
                score=score + (3 if ENTRY_WORDS.search(name) else -2),
                settings={"agent_command": [*node, adapter[0]]},
                adapter=adapter,
            )


def closure(sources: ProjectFiles, file: str) -> dict[str, str]:
    """Returns the texts of a file and of the project's files that it imports."""
    files = [file]
    for each in files:
        for path in _IMPORT.findall(sources.text(each)):
            folders = ("", "src") if path.startswith("@/") else (posixpath.dirname(each),)  # the usual alias
            stems = (
                posixpath.normpath(posixpath.join(one, path.removeprefix("@/").removesuffix(".js"))) for one in folders
            )
            options = (
                stem + middle + suffix for stem in stems for middle in ("", "/index") for suffix in ("", *SUFFIXES)
            )
            found = next((name for name in options if name in sources.names), None)
            if path.startswith((".", "@/")) and found and found not in files:
                files.append(found)
    return {each: sources.text(each) for each in files}


def strings_in(texts: dict[str, str]) -> list[str]:
    """Lists the string literals that have no space, and the names of environment variables."""
    text = "\n".join(texts.values())
    return _STRING.findall(text) + re.findall(r"process\.env\.(\w+)", text)


def frameworks_in(texts: dict[str, str]) -> set[frameworks.Framework]:
    imports = (path for text in texts.values() for path in _IMPORT.findall(text))
    return frameworks.imported(imports) | frameworks.mentioned(strings_in(texts))


def find_tools(texts: dict[str, str]) -> list[Tool]:
    """Lists the tools that the code declares. None can be mocked, since a command has to apply mocks itself."""
    names = (named or keyed for text in texts.values() for named, keyed in _TOOL.findall(text))
    return [Tool(name=name, mockable=False) for name in dict.fromkeys(names)]
