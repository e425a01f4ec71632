"""Finds a project's own tests that call a model or an agent, and the `test_command` that runs them."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from agentci_core.authoring.init.candidates import AgentCandidate
from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError

if TYPE_CHECKING:
    from agentci_core.authoring.init.survey import Survey

Runner = Literal["pytest", "vitest", "jest"]

_MOST_FOLLOWED = 60
"""The imports of only so many test files are followed, since each may lead through the whole project."""
_PYTEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$|_test\.py$")
_NODE_FILE = re.compile(r"(\.(test|spec|eval)|(^|/)__tests__/.*)\.([cm]?[jt]s|[jt]sx)$")
_EVAL_SUFFIX = re.compile(r"\.eval\.\w+$")
_HAS_TESTS = re.compile(r"def test|\b(it|test|describe|describeEval)(\.\w+)*\s*[(<`]")
_OTHER_RUNNER = re.compile(r"""["'](node:test|bun:test|@playwright/test|evalite|braintrust)["']""")
_EVALS_FOLDER = re.compile(r"(.*?/)??([\w-]*[-_])?evals(?=/)")
_NAMED_EVAL = re.compile(r"(^|[/_.-])eval(s|uations?)?[/_.-]")
_EVAL_LIBRARY = re.compile(
    r"(?m)^\s*(?:from|import) (?:deepeval|ragas|pydantic_evals|openevals|agentevals|autoevals)\b|mark\.langsmith"
    r"""|["'](?:vitest-evals|autoevals|openevals|agentevals|langsmith/(?:vitest|jest))["'/]"""
)
_CALLS_MODEL = re.compile(
    r"\.(completions|messages|responses)\.(create|parse|stream)\(|\.generate_?[cC]ontent\(|litellm\.a?completion\("
    r"|\b(generate|stream)(Text|Object)\("
)
_FAKES_MODEL = re.compile(
    r"\b(TestModel|FunctionModel|ALLOW_MODEL_REQUESTS)\b|\b(Generic)?(Fake|Mock|Stub)\w*(LLM|Chat|Model)"
    r"""|\b(patch|mock|setattr)\(\s*["'][^"'\n]*\b(?i:(async)?(openai|anthropic)|litellm|llm|completions|ai)\b"""
)
_MOCKS = re.compile(r"(?i)mock|\bpatch\b|\.setattr\(|\bfake|\bstub|\b(respx|vcr|nock|msw|spyOn)\b")


class _TestFile(NamedTuple):
    name: str
    runner: Runner
    package: str
    """The folder of the package.json that has the runner. It is empty for this folder, and for pytest."""
    config: str = ""
    """The runner's config for evals, if the file needs one."""


class EvalTests:
    """Searches one repository's tests, without running them."""

    def __init__(self, survey: "Survey") -> None:
        self._survey, self._sources = survey, survey.sources
        self._left_to_follow = _MOST_FOLLOWED
        self.elsewhere: set[str] = set()
        """The packages below this folder that have such tests. Their runner has to start there."""

    def candidates(self, agents: Sequence[AgentCandidate]) -> list[AgentCandidate]:
        """Lists the commands that run such tests, the likeliest first. `agents` are those that a test may call.

        Tests that are plainly evals have a `score` of 1, and others that call a model have 0.
        """
        names = {each.function.partition(".")[0] for each in agents if each.function}
        calls_agent = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, names)) or '(?!)'})(\.\w+\(|\(|,)")
        found: dict[tuple[int, Runner, str], list[_TestFile]] = defaultdict(list)
        for file in self._files:
            if (score := self._score(file.name, agents, calls_agent)) is None:
                continue
            if file.package:
                self.elsewhere.add(file.package)
            else:
                found[score, file.runner, file.config].append(file)
        ranked = sorted(found.items(), key=lambda item: (-item[0][0], -len(item[1])))
        return [
            self._candidate(files, self._paths(files), score, by_config=bool(config))
            for (score, _, config), files in ranked
        ]

    def named(self, paths: Sequence[Path]) -> AgentCandidate:
        """Returns the command for the tests that `--tests` names, whatever they call. Raises InputError."""
        root, files, names = self._sources.root.resolve(), list[_TestFile](), list[str]()
        for path in paths:
            name = path.resolve().relative_to(root).as_posix() if path.resolve().is_relative_to(root) else ".."
            if not (inside := [file for file in self._files if _is_within(file.name, name)]):
                fix = "Name a folder or a file of pytest, vitest or jest. For another runner, write `test_command`."
                raise InputError(f"--tests names {excerpt(str(path))!r}, which has no tests here.", fix=fix)
            files += inside
            names.append(name)
        if package := next((file.package for file in files if file.package), None):
            raise InputError(f"These tests belong to the package in {package}.", fix="Run `agentci init` there.")
        if len({(file.runner, file.config) for file in files}) > 1:
            raise InputError("No one command runs all these tests.", fix="Name those of one runner and one config.")
        return self._candidate(files, list(dict.fromkeys(names)), 1)

    def configured(self, command: list[str]) -> AgentCandidate:
        """Describes the tests that a config's `test_command` seems to run."""
        words = [posixpath.normpath(word.replace("\\", "")) for word in command]
        ours = [file for file in self._files if any(file.runner in word for word in words) and not file.package]
        named = [file for file in ours if any(word == file.config or _is_within(file.name, word) for word in words)]
        files = [file.name for file in named or ours]
        return AgentCandidate(file=next(iter(files), ""), settings={"test_command": command}, tests=files)

    @cached_property
    def _files(self) -> list[_TestFile]:
        """The files that hold tests of a known runner. Those that are named like evals come first."""
        names = (name for name in self._sources.names if _PYTEST_FILE.search(name) or _NODE_FILE.search(name))
        ordered = sorted(names, key=lambda name: (not _NAMED_EVAL.search(name), name))
        return [file for name in ordered if _HAS_TESTS.search(self._sources.text(name)) and (file := self._read(name))]

    def _read(self, name: str) -> _TestFile | None:
        if name.endswith(".py"):
            return _TestFile(name, "pytest", "")
        text = self._sources.text(name)
        runners: list[Runner] = ["jest", "vitest"] if "@jest/" in text or "jest." in text else ["vitest", "jest"]
        places = [(folder, runner) for runner in runners for folder in _folders_above(name)]
        found = [(folder, runner) for folder, runner in places if runner in self._dependencies(folder)]
        if not found or (_OTHER_RUNNER.search(text) and "vitest" not in text):
            return None
        package, runner = found[0]
        configs = [each for each in self._configs[runner] if posixpath.dirname(each) == package]
        special = next((each for each in configs if "eval" in posixpath.basename(each)), "")
        if special and _NAMED_EVAL.search(name):
            return _TestFile(name, runner, package, special)
        settings = (self._sources.text(each) for each in configs)
        if _EVAL_SUFFIX.search(name) and not any("eval" in text for text in settings):
            return None  # the runner would not collect it
        return _TestFile(name, runner, package)

    @cached_property
    def _configs(self) -> dict[Runner, list[str]]:
        found = sorted(name for name in self._sources.names if ".config." in name)
        starts: dict[Runner, str] = {"vitest": "vite", "jest": "jest"}
        return {
            runner: [name for name in found if posixpath.basename(name).startswith(start)]
            for runner, start in starts.items()
        }

    def _dependencies(self, folder: str) -> set[str]:
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            package = json.loads(self._sources.text(posixpath.join(folder, "package.json")))
            return {*package.get("dependencies", ()), *package.get("devDependencies", ())}
        return set()

    def _score(self, name: str, agents: Sequence[AgentCandidate], calls_agent: re.Pattern[str]) -> int | None:
        """Scores a test file as `candidates` says, or gives None for a plain unit test."""
        text = self._sources.text(name)
        with_fixtures = "\n".join([text, *map(self._sources.text, self._survey.conftests(name))])
        if _FAKES_MODEL.search(with_fixtures):
            return None
        if _EVAL_LIBRARY.search(text):
            return 1
        is_in_evals = bool(_EVALS_FOLDER.match(name) or _EVAL_SUFFIX.search(name))
        if not is_in_evals and (
            _MOCKS.search(with_fixtures) or not (_CALLS_MODEL.search(text) or calls_agent.search(text))
        ):
            return None
        if self._left_to_follow <= 0:
            return None
        self._left_to_follow -= 1
        used = self._survey.traits_of_tests([name]).frameworks
        has_model = any(not each.retrieves for each in used)
        reaches_agent = not self._survey.files_behind(name).isdisjoint(each.file for each in agents)
        if is_in_evals:
            return 1 if has_model or reaches_agent else None
        return (
            int(bool(_NAMED_EVAL.search(name))) if has_model and (reaches_agent or _CALLS_MODEL.search(text)) else None
        )

    def _paths(self, files: list[_TestFile]) -> list[str]:
        """Names the files by their folder if that is for evals, or holds no other tests."""
        chosen = {file.name for file in files}
        others = [file.name for file in self._files if file.name not in chosen]

        def path_of(name: str) -> str:
            if evals := _EVALS_FOLDER.match(name):
                return evals[0]
            folder = posixpath.dirname(name)
            return folder if folder and not any(_is_within(other, folder) for other in others) else name

        paths = sorted({path_of(name) for name in chosen})
        return [path for path in paths if not any(path != other and _is_within(path, other) for other in paths)]

    def _candidate(
        self, files: list[_TestFile], paths: list[str], score: int, *, by_config: bool = False
    ) -> AgentCandidate:
        """With `by_config`, the runner's config for evals chooses the files, and the command names none."""
        first = files[0]
        words = self._arguments(first.runner, (path for path in paths if path != "." and not by_config))
        start = {"pytest": ["pytest"], "vitest": ["npx", "vitest", "run"], "jest": ["npx", "jest"]}[first.runner]
        command = [*start, *(["--config", first.config] if first.config else []), *words]
        tests = [file.name for file in files]
        return AgentCandidate(
            file=first.name, score=score, settings={"test_command": command}, tests=tests, paths=paths
        )

    def _arguments(self, runner: Runner, paths: Iterable[str]) -> Iterator[str]:
        """Writes paths as the runner takes them: vitest as a part of a file's path, and jest as a regex."""
        for path in paths:
            word = f"./{path}" if path.startswith("-") else path
            if runner != "pytest" and path not in self._sources.names:
                word += "/"
            yield re.sub(r"[][(){}+*?^$|]", r"\\\g<0>", word) if runner == "jest" else word


def _is_within(name: str, path: str) -> bool:
    return path in (".", name) or name.startswith(f"{path}/")


def _folders_above(name: str) -> list[str]:
    """Lists the folders that hold a file, the nearest first. The project's own is the empty name."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in reversed(range(len(parts)))]
