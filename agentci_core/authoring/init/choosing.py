"""The agent that a config or the user names, as a candidate."""

from pathlib import Path
from typing import Any

from agentci_core.authoring.init.findings import Candidate
from agentci_core.authoring.init.node import SUFFIXES
from agentci_core.authoring.init.survey import Survey
from agentci_core.errors import InputError
from agentci_core.model.config import AGENT_KINDS, Config
from agentci_core.redaction import excerpt

_FORMS = "Give FILE or FILE:FUNCTION in this folder, a module, or a service's URL."


def configured(survey: Survey, config: Config) -> Candidate | None:
    if not (settings := config.model_dump(include=set(AGENT_KINDS), exclude_none=True)):
        return None
    words = [survey.file_of(config.agent_entry)] if config.agent_entry else config.agent_command or []
    file = next((word for each in words if (word := each.removeprefix("./")).endswith((".py", *SUFFIXES))), "")
    if config.agent_entry:
        settings["agent_function"] = config.agent_function
    return _as_found(survey, file, settings)


def named(survey: Survey, text: str) -> Candidate:
    """What `--agent` says."""
    if "://" in text:
        return Candidate(file="", settings={"agent_http": text})
    entry, _, function = text.partition(":")
    if (path := Path(entry).absolute().resolve()).is_file() and path.is_relative_to(survey.sources.root):
        file = path.relative_to(survey.sources.root).as_posix()
    elif (file := survey.file_of(entry)) not in survey.sources.names:
        raise InputError(f"--agent names {excerpt(entry)!r}, which is no file or module here.", fix=_FORMS)
    found = sorted(survey.entries_of(file), key=lambda each: -each.score)
    if fitting := [each for each in found if not function or function in (each.function, each.function.split(".")[0])]:
        return fitting[0]
    if file.endswith(".py") and function and function.split(".")[0] in survey.sources.text(file):
        return Candidate(file=file, function=function, settings={"agent_entry": file, "agent_function": function})
    wanted = f"agent called {excerpt(function)!r}" if function else "agent"
    options = f"one of {', '.join(map(str, found[:5]))}" if found else "a function that takes the user's message"
    raise InputError(f"No {wanted} was found in it.", fix=f"Name {options}.", file=file)


def _as_found(survey: Survey, file: str, settings: dict[str, Any]) -> Candidate:
    """The survey's own candidate knows what context the function needs."""
    alike = (each for each in survey.entries_of(file) if settings.items() <= each.settings.items())
    return next(alike, Candidate(file=file, function=settings.get("agent_function", ""), settings=settings))
