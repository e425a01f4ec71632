"""Turns one call of an agent into a scenario that replays it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.argument_patterns import Sources, pattern_for
from agentci_core.authoring.pseudonyms import Pseudonyms
from agentci_core.authoring.scenario_file import Draft, id_of

ANSWERS_AT_ALL = {"type": "regex", "pattern": r"\S", "name": "answers"}
"""The weakest check, used when nothing better is known. Only a crash or an empty answer fails it."""
AGREES = {
    "type": "llm_judge",
    "name": "agrees",
    "prompt": "The answer agrees with the reference answer in its facts and decisions. The wording may differ.",
}
"""The check in which a judge compares the answer with the scenario's reference."""
_FACT = re.compile(r"\b[A-Za-z][A-Za-z-]{0,20}[0-9][\w-]*\w|[0-9]+(?:[.,:/-][0-9]+)*")
_MOST_FACTS = 2
_LONGEST_LABEL = 3
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S{1,40}")
"""Matches one word. Long runs are split, since Thai, Japanese, Chinese and compact JSON have no spaces."""
_SHORTEST_UNMISTAKABLE = 4
_PASSAGE_WORDS = 10


@dataclass(frozen=True, kw_only=True)
class Episode:
    """One real call of the agent, from a recording or a trace: what it was asked, what it did and what it answered."""

    messages: list[dict[str, Any]]
    context: dict[str, Any] = field(default_factory=dict)
    answer: str
    calls: list[dict[str, Any]] | None = None
    """The `name` and `arguments` of each call that a trial should show. None if calls could not be observed."""
    exchanges: list[dict[str, Any]] = field(default_factory=list)
    """The `name` and `arguments` of each call that a mock can answer, with its `result` or `error`."""
    real: list[str] = field(default_factory=list)
    """The tools that cannot be mocked, and will run for real."""
    retrieved: list[str] = field(default_factory=list)
    origin: str = ""
    as_turns: bool = False
    """Whether `messages` are the user's, each of which the agent answered."""
    counts_calls: bool = False
    """Whether a call that was made twice is expected twice."""

    @property
    def said(self) -> list[Any]:
        return [message.get("content") for message in self.messages]

    @property
    def is_plain(self) -> bool:
        """Whether it is one plain message from the user, which `input` can hold."""
        return self.messages == [{"role": "user", "content": str(self.said[0])}]


def draft_scenario(episode: Episode, *, judged: bool = False, redact: bool = True) -> Draft:
    """Drafts a scenario that replays the episode, with mocks for its tools and checks on its answer.

    `judged` says that the suite has a judge, which can compare an answer with the recorded one.
    """
    raw = vars(episode)
    pseudonyms = Pseudonyms(raw if redact else None)
    episode = Episode(**{key: pseudonyms.apply(part) for key, part in raw.items()})
    results = [exchange.get("result", exchange.get("error")) for exchange in episode.exchanges]
    sources = Sources(
        _text([episode.messages, episode.context]), _text(results), pseudonyms.made_up, _text(episode.retrieved)
    )
    asked: Draft = {"input": episode.said[0]} if episode.is_plain else {"conversation": episode.messages}
    if episode.as_turns:
        asked = {"turns": episode.said}
    asked |= {"context": episode.context} if episode.context else {}
    real = [{"name": name, "real": True} for name in dict.fromkeys(episode.real)]
    draft = {
        "scenario_id": id_of(asked),
        "description": episode.origin or None,
        **asked,
        "expected": episode.answer,
        "expected_tool_calls": None if episode.calls is None else _expectations(episode, sources),
        "checks": _checks(episode, sources, judged) or None,
        "tool_mocks": _mocks(episode.exchanges, sources) + real,
    }
    return {key: part for key, part in draft.items() if part is not None}


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _with_pattern(call: dict[str, Any], sources: Sources) -> dict[str, Any]:
    """Returns a call with only those arguments that should be the same in every run."""
    pattern = pattern_for(call["arguments"], sources)
    return {"name": call["name"]} | ({"arguments": pattern} if pattern else {})


def _expectations(episode: Episode, sources: Sources) -> list[dict[str, Any]]:
    """Lists the expected tool calls. Repeats usually count once, since how often a model retries a search varies."""
    calls = [_with_pattern(call, sources) for call in episode.calls or ()]
    return calls if episode.counts_calls else list({_text(call): call for call in calls}.values())


def _mocks(exchanges: list[dict[str, Any]], sources: Sources) -> list[dict[str, Any]]:
    """Builds a mock for each distinct call. One that got different results gets them as a sequence."""
    groups: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {}
    for exchange in exchanges:
        loose = _with_pattern(exchange, sources)
        _, responses = groups.setdefault(json.dumps(loose, sort_keys=True), (loose, []))
        responses.append({key: part for key, part in exchange.items() if key not in ("name", "arguments")})
    mocks = []
    for loose, responses in groups.values():
        while responses[1:] and responses[-1] == responses[-2]:  # the last is repeated anyway
            responses.pop()
        mocks.append(loose | ({"sequence": responses} if responses[1:] else responses[0]))
    # The first mock that fits answers, so a tool's stricter patterns go before its looser ones.
    names = [mock["name"] for mock in mocks]
    return sorted(mocks, key=lambda mock: (names.index(mock["name"]), -_text(mock.get("arguments")).count('": ')))


def _checks(episode: Episode, sources: Sources, judged: bool) -> list[dict[str, Any]]:
    """Picks the strongest checks that a reworded but correct answer would still pass."""
    checks: list[dict[str, Any]] = []
    if words := next(filter(None, (_words_to_retrieve(text, sources) for text in episode.retrieved)), None):
        checks.append({"type": "retrieved", "value": " ".join(words)})
    if judged:
        return [*checks, AGREES]
    if facts := _facts(episode.answer, sources):
        return [*checks, {"type": "contains"} | ({"any": facts} if facts[1:] else {"value": facts[0]})]
    if checks or episode.calls:  # the loader refuses an `expected` beside which the answer is never read
        return [*checks, ANSWERS_AT_ALL] if episode.answer.strip() else checks
    if not episode.answer.strip():
        return [{"type": "exact"}]
    label = episode.answer.strip().strip(".!")
    if 0 < len(_WORD.findall(label)) <= _LONGEST_LABEL and not sources.stay_real(label):
        return [_label_check(label, sources.asked)]
    return [ANSWERS_AT_ALL]


def _label_check(label: str, asked: str) -> dict[str, Any]:
    """Builds the check for a very short answer.

    `contains` is too weak for some: an echo contains "yes" if the request offers it, and "no" occurs inside other
    words.
    """
    is_offered = label.lower() in asked.lower()
    if not (is_offered or (label.isascii() and len(label) < _SHORTEST_UNMISTAKABLE)):
        return {"type": "contains", "value": label, "ignore_case": True}
    start = r"^\W*" if is_offered else r"(?<!\w)"
    return {"type": "regex", "pattern": rf"{start}{re.escape(label)}(?!\w)", "flags": "i"}


def _words_to_retrieve(passage: str, sources: Sources) -> list[str]:
    """Picks a run of a passage's words that has no pseudonym. Retrieval is not mocked, so it never returns one."""
    for pseudonym in sorted(sources.pseudonyms, key=len, reverse=True):
        passage = passage.replace(pseudonym, "\0")
    return max((part.split()[:_PASSAGE_WORDS] for part in passage.split("\0")), key=len)


def _facts(answer: str, sources: Sources) -> list[str]:
    """Picks ids and numbers that the answer took from a tool or a passage, since these survive a rewording."""
    known = set(_FACT.findall(sources.results + sources.retrieved)) - set(_FACT.findall(sources.asked))
    facts = [fact for fact in _FACT.findall(answer) if fact in known and len(fact) > 1]
    made_up = " ".join(sources.pseudonyms)
    return [fact for fact in dict.fromkeys(facts) if fact not in made_up][:_MOST_FACTS]
