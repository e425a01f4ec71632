"""Decides which scenarios to ask for next, and detects near-duplicates among those written."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from agentci_core.authoring.generate.rules import Rule

Kind = Literal["ordinary", "edge", "adversarial"]
KINDS: tuple[Kind, ...] = ("ordinary", "edge", "adversarial")
_DUPLICATE_SIMILARITY = 0.7
_SHINGLE_LENGTH = 4


@dataclass(frozen=True)
class RuleAssignment:
    """One scenario to be written."""

    rule: Rule
    kind: Kind
    number: int


class CoveragePlan:
    """Tracks the scenarios that each rule has so far."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.kinds: defaultdict[str, list[str]] = defaultdict(list)
        """The kind of each scenario that a rule has, by the rule's id."""
        self.messages: defaultdict[str, list[str]] = defaultdict(list)
        self.asked = 0
        self._tries: Counter[str] = Counter()
        self._seen = [_shingles(rule.text) for rule in rules]  # a weak model hands the rule back as the message
        binding, facts = [rule for rule in rules if rule.binds], [rule for rule in rules if not rule.binds]
        self._order = _across_sections(binding) + _across_sections(facts)

    def next(self, count: int) -> list[RuleAssignment]:
        """Assigns the next `count` scenarios. Every rule gets one before any gets a second.

        Two failed requests count as one scenario, so that no rule holds up the rest.
        """
        kinds = {rule.id: list(self.kinds[rule.id]) for rule in self.rules}
        misses = {name: max(self._tries[name] - len(own), 0) // 2 for name, own in kinds.items()}
        overall = Counter(kind for own in kinds.values() for kind in own)
        assignments = []
        for _ in range(count):
            rule = min(self._order, key=lambda rule: len(kinds[rule.id]) + misses[rule.id])
            kind = min(KINDS, key=lambda kind: (kinds[rule.id].count(kind), overall[kind]))
            kinds[rule.id].append(kind)
            overall[kind] += 1
            self._tries[rule.id] += 1
            assignments.append(RuleAssignment(rule, kind, self.asked))
            self.asked += 1
        return assignments

    def is_new(self, message: str) -> bool:
        """Checks that a message differs enough from every rule and earlier message, by Jaccard similarity."""
        own = _shingles(message)
        return all(
            (shared := len(own & other)) < _DUPLICATE_SIMILARITY * (len(own) + len(other) - shared)
            for other in self._seen
        )

    def add(self, rule_id: str, kind: str, message: str) -> None:
        self.kinds[rule_id].append(kind)
        self.messages[rule_id].append(message)
        self._seen.append(_shingles(message))


def _across_sections(rules: list[Rule]) -> list[Rule]:
    """Interleaves the sections' rules, so that even a few scenarios span the document."""
    ranks: dict[Rule, int] = {}
    sizes: Counter[str] = Counter()
    for rule in rules:
        ranks[rule] = sizes[rule.section]
        sizes[rule.section] += 1
    return sorted(rules, key=ranks.__getitem__)


def _shingles(text: str) -> set[str]:
    """Returns the text's character n-grams. Numbers are made equal, since another order number is no new scenario."""
    plain = " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold())))
    return {plain[at : at + _SHINGLE_LENGTH] for at in range(max(len(plain) - _SHINGLE_LENGTH + 1, 1))}
