"""Ranks a repository's likely agents, and describes the one that a config or the user names."""

import ast
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from agentci_core.authoring.init import frameworks, node
from agentci_core.authoring.init.candidates import AgentCandidate, Traits
from agentci_core.authoring.init.eval_tests import EvalTests
from agentci_core.authoring.init.modules import Module, Modules, assignment, dotted_name
from agentci_core.authoring.init.node import SUFFIXES
from agentci_core.authoring.init.python_entries import PythonEntries
from agentci_core.authoring.init.python_tools import find_tools
from agentci_core.authoring.init.sources import ProjectFiles, path_score
from agentci_core.model.config import AGENT_KINDS, Config
from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError

_MOST_PARSED = 40
_LEAST_SCORE = 1
_TEXT_FILES = (".txt", ".md", ".j2", ".jinja", ".jinja2", ".prompt")
_PROMPT = re.compile(r"(?i)prompt|instruction|system|persona")
_NO_CORPUS = re.compile(r"(?i)readme|requirements|licen[sc]e|log")
_FORMS = "Give FILE or FILE:FUNCTION in this folder, a module, or a service's URL."


class Survey:
    """Searches one repository for agents, without running any of its code."""

    def __init__(self, root: Path) -> None:
        self.sources = ProjectFiles(root)
        self._modules = Modules(self.sources)
        self._python = PythonEntries(self._modules)
        self._test_traits: dict[str, Traits] = {}
        self.tests = EvalTests(self)

    def candidates(self) -> list[AgentCandidate]:
        """Lists the possible agents, the likeliest first."""
        declared = self._declared_graphs()
        files = [*(file for file, _ in declared), *self._worth_reading(".py"), *self._worth_reading(*node.SUFFIXES)]
        files.sort(
            key=lambda file: -path_score(file) - 10 * (file in dict(declared))
        )  # the parser's budget may run out
        found = [
            replace(each, score=each.score + 10 * ((file, each.function.partition(".")[0]) in declared))
            for file in dict.fromkeys(files)
            for each in self._read(file)
        ]
        return sorted((each for each in found if each.score >= _LEAST_SCORE), key=lambda each: -each.score)

    def _read(self, file: str) -> list[AgentCandidate]:
        try:
            if file.endswith(node.SUFFIXES):
                return list(node.entries_of(self.sources, file))
            return list(self._python.of(module)) if (module := self._modules.parse(file)) else []
        except RecursionError:  # an expression of thousands of terms
            return []

    def entries_of(self, file: str) -> list[AgentCandidate]:
        """Lists the entry points of a file that the user names, however much has been parsed before."""
        self._modules.reset_budget()
        return self._read(file)

    def file_of(self, entry: str) -> str:
        """Returns the file of an `agent_entry`, which may name a module."""
        return posixpath.normpath(entry) if entry.endswith(".py") else self._modules.file_of(entry, "") or entry

    def traits(self, file: str) -> Traits:
        """Finds the frameworks, keys, tools and prompts of a file and of those that it imports."""
        if file.endswith((*node.SUFFIXES, ".cts", ".jsx", ".tsx")):
            texts = node.closure(self.sources, file)
            strings, used, tools = node.strings_in(texts), node.frameworks_in(texts), node.find_tools(texts)
            in_code, imported = [], set()
        else:
            modules = self._modules.closure(file)
            strings = [text for module in modules for text in module.strings]
            used = frameworks.mentioned(strings).union(*(module.frameworks for module in modules))
            tools = find_tools(modules)
            imported = {dotted for module in modules for dotted in module.imports.values()}
            in_code = [place for module in modules for place in _prompts_in(module)]
        named = {posixpath.basename(text) for text in strings if text.endswith(_TEXT_FILES)}
        files = [name for name in self.sources.ending_in(*_TEXT_FILES) if posixpath.basename(name) in named]
        corpus = [name for name in files if not (_PROMPT.search(name) or _NO_CORPUS.search(name))]
        searches = corpus and any(each.retrieves for each in used)
        return Traits(
            frameworks=used,
            keys=frameworks.keys_for(used, strings),
            tools=tools,
            searches=[name for dotted, name in frameworks.HOSTED_SEARCHES.items() if dotted in imported],
            prompts=[*filter(_PROMPT.search, files), *dict.fromkeys(in_code)],
            passage=_first_plain_words(self.sources.text(corpus[0])) if searches else "",
        )

    def traits_of_agent(self, agent: AgentCandidate | None) -> Traits:
        if agent and agent.is_tests:
            return self.traits_of_tests(agent.tests)
        return self.traits(agent.file) if agent and agent.file else Traits(prompts=self.prompt_files())

    def traits_of_tests(self, tests: list[str]) -> Traits:
        """Finds the frameworks and keys of test files and their fixtures. Their tools are the tests' own business."""
        files = dict.fromkeys(file for test in tests[:_MOST_PARSED] for file in (test, *self.conftests(test)))
        for file in files.keys() - self._test_traits.keys():
            self._test_traits[file] = self.traits(file)
        found = [self._test_traits[file] for file in files]
        used, keys = {one for each in found for one in each.frameworks}, {key for each in found for key in each.keys}
        return Traits(frameworks=used, keys=sorted(keys))

    def conftests(self, test: str) -> list[str]:
        """Lists the files whose fixtures a pytest file may use."""
        files = (f"{folder}/conftest.py".removeprefix("./") for folder in PurePosixPath(test).parents)
        return [file for file in files if file in self.sources.names and test.endswith(".py")]

    def files_behind(self, test: str) -> set[str]:
        """Lists a test file, its fixtures' files and the project's files that they import."""
        if not test.endswith(".py"):
            return set(node.closure(self.sources, test))
        return {module.file for file in (test, *self.conftests(test)) for module in self._modules.closure(file)}

    def prompt_files(self) -> list[str]:
        return list(filter(_PROMPT.search, self.sources.ending_in(*_TEXT_FILES)))

    def _worth_reading(self, *suffixes: str) -> list[str]:
        """Picks files that use a framework, files that may import those, and files that are named like an agent."""
        files, read = self.sources.ending_in(*suffixes), self.sources.read
        users = list(islice((f for f in files if any(hint in read(f) for hint in frameworks.HINTS)), _MOST_PARSED))
        stems = {dotted_name(file).rpartition(".")[2].encode(errors="replace") for file in users}
        likely = [file for file in files[: 5 * _MOST_PARSED] if file not in users]
        callers = [file for file in likely if path_score(file) > 1 or any(stem in read(file) for stem in stems)]
        return users + callers[: _MOST_PARSED // 2]

    def _declared_graphs(self) -> list[tuple[str, str]]:
        """Returns the file and name of each graph in langgraph.json."""
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            graphs = json.loads(self.sources.text("langgraph.json"))["graphs"].values()
            places = ((each if isinstance(each, str) else each["path"]).partition(":") for each in graphs)
            return [(self.file_of(file), name) for file, _, name in places]
        return []


def _prompts_in(module: Module) -> Iterator[str]:
    for each in module.nodes:
        name, value = (each.arg or "", each.value) if isinstance(each, ast.keyword) else assignment(each) or ("", each)
        if _PROMPT.search(name) and isinstance(value, ast.Constant | ast.JoinedStr) and " " in ast.unparse(value):
            yield f"{module.file}:{name}"


def _first_plain_words(document: str) -> str:
    """Returns a document's first run of plain words, which no loader's handling of markup will change."""
    sentence = re.search(r"(?m)^[^\W\d_][\w,'-]*(?: [\w,'-]+){4,20}", document)
    return sentence[0] if sentence else ""


def configured_agent(survey: Survey, config: Config) -> AgentCandidate | None:
    """Returns the agent that the config names, if it names one."""
    if config.test_command:
        return survey.tests.configured(config.test_command)
    if not (settings := config.model_dump(include=set(AGENT_KINDS), exclude_none=True)):
        return None
    words = [survey.file_of(config.agent_entry)] if config.agent_entry else config.agent_program
    if config.agent_http and config.agent_http.start:
        url = config.agent_http.url
        if route := next(
            (each for each in survey.candidates() if each.settings.get("agent_http", {}).get("url") == url), None
        ):
            return replace(route, settings=settings)
    file = next((word for each in words if (word := each.removeprefix("./")).endswith((".py", *SUFFIXES))), "")
    if config.agent_entry:
        settings["agent_function"] = config.agent_function
    return _matching_candidate(survey, file, settings)


def named_agent(survey: Survey, text: str) -> AgentCandidate:
    """Returns the agent that `--agent` names, or raises InputError."""
    if "://" in text:
        return AgentCandidate(file="", settings={"agent_http": text})
    entry, _, function = text.partition(":")
    if (path := Path(entry).absolute().resolve()).is_file() and path.is_relative_to(survey.sources.root):
        file = path.relative_to(survey.sources.root).as_posix()
    elif (file := survey.file_of(entry)) not in survey.sources.names:
        raise InputError(f"--agent names {excerpt(entry)!r}, which is no file or module here.", fix=_FORMS)
    found = sorted(survey.entries_of(file), key=lambda each: -each.score)
    if fitting := [each for each in found if not function or function in (each.function, each.function.split(".")[0])]:
        return fitting[0]
    if file.endswith(".py") and function and function.split(".")[0] in survey.sources.text(file):
        return AgentCandidate(file=file, function=function, settings={"agent_entry": file, "agent_function": function})
    wanted = f"agent called {excerpt(function)!r}" if function else "agent"
    options = f"one of {', '.join(map(str, found[:5]))}" if found else "a function that takes the user's message"
    raise InputError(f"No {wanted} was found in it.", fix=f"Name {options}.", file=file)


def _matching_candidate(survey: Survey, file: str, settings: dict[str, Any]) -> AgentCandidate:
    """Prefers the survey's candidate for these settings, since it knows what context the function needs."""
    alike = (each for each in survey.entries_of(file) if settings.items() <= each.settings.items())
    return next(alike, AgentCandidate(file=file, function=settings.get("agent_function", ""), settings=settings))
