"""Turns one call of an agent into a scenario that replays it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.argument_patterns import Sources, pattern_for
from agentci_core.authoring.pseudonyms import StandIns
from agentci_core.authoring.scenario_file import Draft, id_of

ANSWERS_AT_ALL = {"type": "regex", "pattern": r"\S", "name": "answers"}
"""The last resort, which only a crash or an empty answer fails."""
AGREES = {
    "type": "llm_judge",
    "name": "agrees",
    "prompt": "The answer agrees with the reference answer in its facts and decisions. The wording may differ.",
}
_FACT = re.compile(r"\b[A-Za-z][A-Za-z-]{0,20}[0-9][\w-]*\w|[0-9]+(?:[.,:/-][0-9]+)*")
_MOST_FACTS = 2
_LONGEST_LABEL = 3
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S{1,40}")
"""Thai, Japanese and Chinese have no spaces, and compact JSON has none either."""
_SHORTEST_UNMISTAKABLE = 4
_PASSAGE_WORDS = 10


@dataclass(frozen=True, kw_only=True)
class Episode:
    messages: list[dict[str, Any]]
    context: dict[str, Any] = field(default_factory=dict)
    answer: str
    calls: list[dict[str, Any]] | None = None
    """The `name` and `arguments` of each call that a trial should show. None if calls could not be observed."""
    exchanges: list[dict[str, Any]] = field(default_factory=list)
    """Likewise for each call that a mock can answer, with a mock's keys for what it got."""
    real: list[str] = field(default_factory=list)
    """The tools that ran where no mock can reach."""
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
        """Whether `input` says it all."""
        return self.messages == [{"role": "user", "content": str(self.said[0])}]


def draft_scenario(episode: Episode, *, judged: bool = False, redact: bool = True) -> Draft:
    """`judged`: the suite has a judge, which can compare an answer with the recorded one."""
    raw = vars(episode)
    stand_ins = StandIns(raw if redact else None)
    episode = Episode(**{key: stand_ins.apply(part) for key, part in raw.items()})
    results = [exchange.get("result", exchange.get("error")) for exchange in episode.exchanges]
    sources = Sources(
        _text([episode.messages, episode.context]), _text(results), stand_ins.made_up, _text(episode.retrieved)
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


def _loosened(call: dict[str, Any], sources: Sources) -> dict[str, Any]:
    pattern = pattern_for(call["arguments"], sources)
    return {"name": call["name"]} | ({"arguments": pattern} if pattern else {})


def _expectations(episode: Episode, sources: Sources) -> list[dict[str, Any]]:
    """As a rule each once: how often a model rewords a search is no more steady than the words."""
    calls = [_loosened(call, sources) for call in episode.calls or ()]
    return calls if episode.counts_calls else list({_text(call): call for call in calls}.values())


def _mocks(exchanges: list[dict[str, Any]], sources: Sources) -> list[dict[str, Any]]:
    groups: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {}
    for exchange in exchanges:
        loose = _loosened(exchange, sources)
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
    checks: list[dict[str, Any]] = []
    if words := next(filter(None, (_unredacted(text, sources) for text in episode.retrieved)), None):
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
    """An echo holds "yes" if the request offers it, and any text may hold "no" or "4" inside a word."""
    is_offered = label.lower() in asked.lower()
    if not (is_offered or (label.isascii() and len(label) < _SHORTEST_UNMISTAKABLE)):
        return {"type": "contains", "value": label, "ignore_case": True}
    start = r"^\W*" if is_offered else r"(?<!\w)"
    return {"type": "regex", "pattern": rf"{start}{re.escape(label)}(?!\w)", "flags": "i"}


def _unredacted(passage: str, sources: Sources) -> list[str]:
    """Its first words, or the most that stand together. Retrieval stays live, so it never finds a stand-in."""
    for stand_in in sorted(sources.stand_ins, key=len, reverse=True):
        passage = passage.replace(stand_in, "\0")
    return max((part.split()[:_PASSAGE_WORDS] for part in passage.split("\0")), key=len)


def _facts(answer: str, sources: Sources) -> list[str]:
    """Ids and numbers that the answer took from a tool or a passage. They outlast a rewording."""
    known = set(_FACT.findall(sources.results + sources.retrieved)) - set(_FACT.findall(sources.asked))
    facts = [fact for fact in _FACT.findall(answer) if fact in known and len(fact) > 1]
    made_up = " ".join(sources.stand_ins)
    return [fact for fact in dict.fromkeys(facts) if fact not in made_up][:_MOST_FACTS]
