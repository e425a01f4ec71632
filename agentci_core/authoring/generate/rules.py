"""Finds the rules in a system prompt or policy, without a model."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path

from markdown_it import MarkdownIt

from agentci_core.redaction import MASK, redact, secrets_by_shape
from agentci_core.suite.fingerprint import digest
from agentci_core.suite.readers.source import SourceLocation, display_path, read_text

_NOT_PROSE = re.compile(
    r"\A---\n(?:[\w-]+:.*\n)(?:(?:[\w-]+:| |- ).*\n|\n)*---$|(?s:<!--(?:(?!<!--).)*?-->)|\{%[^{\n]*?%\}", re.M
)
_OPENING_TAG = re.compile(r"^[ \t]*<([A-Za-z][\w -]*)(?:=[^<>\n]*)?>[ \t]*$", re.MULTILINE)
_CLOSING_TAG = re.compile(r"^[ \t]*</[\w -]+>[ \t]*$", re.MULTILINE)
_BULLET = re.compile(r"^([ \t]*)[•◦▪●·–][ \t]+", re.MULTILINE)
_LINK = re.compile(r"\[[^][]*\]\(#[^)]*\)")
MAX_CHARACTERS = 500_000
_OBLIGES = re.compile(
    r"\b(?:must|should|shall|never|always|only|cannot|can['’]t|may not|do not|don['’]t|needs? to|ha(?:ve|s) to"
    r"|required?s?|expected to|allowed|permitted|not possible|prohibit\w*|forbid\w*|at (?:most|least)|unless"
    r"|m(?:ax|in)imum|make sure|be sure|(?:you|agent|user) (?:can|may|will))\b",
    re.IGNORECASE,
)
_COMMANDS = re.compile(
    r"(?:^|: |\b(?:you|first,?|then) )(?:please )?(?:if|when|before|after|no|answer|apologi[sz]e|ask|avoid|be|call"
    r"|apply|calculate|check|cite|collect|gather|make|obtain|send|show|summari[sz]e"
    r"|confirm|decline|deny|end|ensure|escalate|explain|follow|give|greet|guide|include|inform|keep|limit|mention|offer"
    r"|provide|recommend|refer|reference|refuse|reply|respond|return|say|speak|start|stay|suggest|tell|transfer|treat"
    r"|use|verify|write)\b",
    re.IGNORECASE,
)
_CONTINUES = re.compile(
    r"(?:otherwise|this|that|these|those|it|they|then|but|however|for example|in that case)\b", re.I
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\b[DM]r)(?<!\bvs)[.!?]['\"”)]?\s+(?![a-z\s])|[。！？]\s*")
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]{1,300}"|'[^']{1,300}'|“[^”]{1,300}”|`[^`]{1,300}`)(?!\w)""")
_PLACEHOLDER = re.compile(r"(?:\b\w+: *)?(?:\{\{[^{}]*\}\}|\$?\{\w+\})")
_SHORT_LINE = 50
_SHORT_ITEM_WORDS = 8


@dataclass(frozen=True)
class Block:
    """A paragraph, list item, table row or heading of the document."""

    text: str
    line: int
    section: str
    depth: int = 0
    """How many lists it is in."""
    is_heading: bool = False


def read_blocks(text: str) -> Iterator[Block]:
    """Splits a document into blocks."""
    # Prompts are often indented as they were in the source code, and use XML tags as headings.
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").disable("code").parse(_as_markdown(text))
    section, depth = "", 0
    header: list[str] = []
    cells: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        content = _LINK.sub("", token.content).replace("**", "")  # a table of contents is no rule
        match token.type, before and before.type:
            case "list_item_open" | "list_item_close", _:
                depth += token.nesting
            case "tr_open", _:
                cells, row_line = [], line
            case "inline", "th_open" | "td_open":
                cells.append(content)
            case "tr_close", "th_close":
                header = cells
            case "tr_close", _:
                row = "; ".join(f"{name}: {cell}" for name, cell in zip(header, cells, strict=True) if cell)
                yield Block(row, row_line, section, depth + 1)
            case "inline", "heading_open":
                yield Block(content, line, section, is_heading=True)
                section = " ".join(content.split())
            case "inline", _:
                yield Block(content, line, section, depth)


def _as_markdown(text: str) -> str:
    """Rewrites XML tags and typographic bullets as Markdown, and drops comments. Every line keeps its number."""
    text = _NOT_PROSE.sub(lambda found: "\n" * found[0].count("\n"), text.replace("\xa0", " "))
    opening, gap, rest = text.partition("\n")
    if opening[:1].isalpha():  # a string in source code is indented from its second line on
        text = opening + gap + textwrap.dedent(rest)
    return _BULLET.sub(r"\1- ", _CLOSING_TAG.sub("#", _OPENING_TAG.sub(r"# \1", text)))


@dataclass(frozen=True)
class Rule:
    """A statement of the policy that a scenario can test."""

    text: str
    line: int
    section: str

    @cached_property
    def id(self) -> str:
        """A hash of the section and the text, which stays the same when the rule moves to another line."""
        return digest([self.section, self.text])[:8]

    @cached_property
    def binds(self) -> bool:
        """Whether it is worded as an obligation. Otherwise it is a fact, which an answer may still contradict."""
        return _binds(self.text)


@dataclass(frozen=True)
class PolicyDocument:
    file: str
    text: str
    rules: list[Rule]


def read_policy(path: Path) -> PolicyDocument:
    """Reads a document, masks its secrets and finds its rules."""
    text, place = read_text(path), SourceLocation(display_path(path))
    if len(text) > MAX_CHARACTERS:
        raise place.error(f"is longer than the limit of {MAX_CHARACTERS:,} characters.", "Split it into several files.")
    if text.startswith(("%PDF", "{\\rtf")) or path.suffix.lower() in (".json", ".html", ".htm", ".py"):
        raise place.error("is neither Markdown nor plain text.", "Save the prompt's own text as a .md or .txt file.")
    for secret in secrets_by_shape(text):
        text = text.replace(secret, MASK + "\n" * secret.count("\n"))
    text = redact(text)
    if not (rules := find_rules(text)):
        raise place.error("holds no rule.", "Give --prompt a system prompt or a policy. Code blocks are not read.")
    return PolicyDocument(place.file, text, rules)


def find_rules(text: str) -> list[Rule]:
    """Lists the distinct statements of a text, leaving out those of a single word."""
    rules: dict[str, Rule] = {}
    for rule in _rules_of(list(read_blocks(text))):
        words = re.findall(r"[^\W\d_]+", _PLACEHOLDER.sub("", rule.text))
        if words[1:] or (words and not words[0].isascii()):  # some languages put no spaces in a sentence
            rules.setdefault(rule.id, rule)
    return list(rules.values())


def _binds(text: str) -> bool:
    return bool(_OBLIGES.search(text) or _COMMANDS.search(text))


def _rules_of(blocks: list[Block], lead: str = "") -> Iterator[Rule]:
    """Yields the rules of these blocks, each prefixed with `lead`, such as "Never do any of this:"."""
    at = 0
    while at < len(blocks):
        block, at = blocks[at], at + 1
        if block.is_heading and not (_OBLIGES.search(block.text) or block.text.endswith((".", ":"))):
            continue
        rules = [replace(rule, text=lead + rule.text) for rule in _sentences(block)]
        if not (rules and rules[-1].text.endswith(":")):
            yield from rules
            continue
        *others, opener = rules
        yield from others
        items = _items_under(block, blocks, at)
        at += len(items)
        if not items:
            yield opener
        elif _binds(opener.text) or any(_binds(i.text) or len(i.text.split()) > _SHORT_ITEM_WORDS for i in items):
            yield from _rules_of(items, f"{opener.text} ")
        else:  # a list of names says one thing
            yield replace(opener, text=" ".join(f"{opener.text} {'; '.join(item.text for item in items)}".split()))


def _items_under(block: Block, blocks: list[Block], start: int) -> list[Block]:
    return list(takewhile(lambda item: item.depth > block.depth, (blocks[at] for at in range(start, len(blocks)))))


def _sentences(block: Block) -> list[Rule]:
    """Splits a block into sentences. One that refers back to the sentence before it is joined to that one."""
    text, rules = block.text, list[Rule]()
    cuts = {0, len(text), *(end.end() for end in _SENTENCE_END.finditer(text))}
    is_unpunctuated = text[:1].islower() and not re.search("[.!?]", text)
    for line in re.finditer(r"^(.*)\n[ \t]*(?=(.*))", text, re.MULTILINE):  # or one rule a line, with no full stops
        starts_anew = line[2][:1].isupper() and (len(line[1]) < _SHORT_LINE or _COMMANDS.match(line[2]))
        starts_anew = starts_anew or (is_unpunctuated and _OBLIGES.match(line[2]))
        if not line[1].rstrip().endswith((":", ",")) and (starts_anew or re.match(r"\d+[.)] ", line[2])):
            cuts.add(line.end())
    cuts -= {at for quoted in _QUOTED.finditer(text) for at in range(quoted.start() + 1, quoted.end())}
    number = block.line
    for start, end in pairwise(sorted(cuts)):
        sentence = " ".join(text[start:end].split())
        if rules and _CONTINUES.match(sentence):
            rules[-1] = replace(rules[-1], text=f"{rules[-1].text} {sentence}")
        else:
            rules.append(Rule(sentence, number, block.section))
        number += text.count("\n", start, end)
    return rules
