"""Separates a model's thinking from its answer, for agents, judges and every other role."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

# The patterns are compiled on first use, since most runs never meet a tag.
_NAMES = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|seed:think|mm:think"
_OPENING = (
    rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>"
)
_CLOSING = (
    rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>|<channel\|>"
    r"|(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
_TAG = rf"(?i:(?=[<\[◁])(?:(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})))"
# A tag inside a code fence, a code span or a JSON string is quoted.
_QUOTATION = r'^ {0,3}```[^`\n]*+\n(?s:.*?)^ {0,3}```|(?<!`)`[^`\n]++`|":\s*+"(?:\\.|[^"\\\n])*+"'
_SENTENCE_END = r"(?:\n|[.!?。！？] ?)(?<!e\.g\. )\Z"
_LEADS_TO_MENTION = (
    r"(?i)(?:\b(?:an?|the|and|or|as|at|by|in|is|of|to|with|like|between|inside|before|after|until|tags?|tokens?|uses?"
    r"|using|writes?|emits?|prints?|add|strip|remove|see|example|follows|format|this|so|e\.g\.)[:,]? |[(“‘「])\Z"
)
_FOLLOWS_MENTION = r" (?:is|are|and|or|tags?|tokens?|blocks?|marks|opens|closes|starts|ends|means)\b|[,;)]|\.(?!\S)"
_TAG_IN_PATTERN = rf"(?i)[<◁][^\s>]{{0,40}}(?:{_NAMES}|channel)|\[[\\/?]*THINK"
# Forms with no tag of their own, which count only where a text starts with them: Ollama's command line,
# gpt-oss with its special tokens stripped, Open WebUI, and a code fence that is labelled as thinking.
_UNTAGGED = (
    r"(?s)\A\s*+(?:Thinking\.\.\.\r?\n.*?\.\.\.done thinking\.|analysis(?![ :]).*?assistantfinal"
    r'|<details type="reasoning"[^>]*+>.*?</details>|```thinking\r?\n.*?\n```)'
)
_FAMILIES = ("channel", "think", "thought", "reasoning", "reflection", "scratchpad")
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoning_text", "thought")


class Split(NamedTuple):
    answer: str
    thinking: str = ""
    """As it was written, with its tags."""
    unfinished: bool = False
    """Whether the text ends inside the thinking."""


def split_thinking(text: str) -> Split:
    """Takes the thinking out of `text`. A tag that is quoted, or that a sentence talks about, stays in the answer.

    An opening tag alone starts thinking that was cut off. A closing tag alone ends thinking whose opening tag the
    chat template put in the prompt.
    """
    if not has_tag(text):
        return Split(text)
    if leading := re.match(_UNTAGGED, text):
        rest = _split_at_tags(text[leading.end() :].strip())
        return rest._replace(thinking=f"{leading[0]}\n{rest.thinking}".strip())
    return _split_at_tags(text)


def _split_at_tags(text: str) -> Split:
    answer: list[str] = []
    thinking: list[str] = []
    position = 0
    spans: list[tuple[int, int | None]] = []
    for span in _thinking_spans(text):
        if span[0] == 0:  # it includes all earlier ones
            spans.clear()
        spans.append(span)
    for start, end in spans:
        answer.append(text[position:start])
        thinking.append(text[start:end])
        position = len(text) if end is None else end
    if not thinking:
        return Split(text)
    return Split("".join([*answer, text[position:]]).strip(), "\n".join(thinking), spans[-1][1] is None)


def has_tag(text: str) -> bool:
    """Tells whether `text` holds a thinking tag or another marker anywhere, used or mentioned."""
    if "...done thinking." in text or "assistantfinal" in text or "<details type=" in text or "```thinking" in text:
        return True
    return ("<" in text or "[" in text or "◁" in text) and re.search(_TAG, text) is not None


def names_tag(pattern: str) -> bool:
    """Tells whether a check's text or regular expression looks for a thinking tag itself."""
    return re.search(_TAG_IN_PATTERN, pattern) is not None


def is_thinking_block(block: Mapping[str, Any]) -> bool:
    """Tells whether a part of a message's content is thinking, in any provider's spelling."""
    return block.get("type") in _THINKING_BLOCKS or block.get("thought") is True or "reasoningContent" in block


def _thinking_spans(text: str) -> Iterator[tuple[int, int | None]]:
    """Yields where each stretch of thinking starts and ends. The last has no end if it is never closed."""
    position, boundary = 0, len(text) - len(text.lstrip("\ufeff \t\r\n"))
    mentioned: set[str] = set()  # opening tags that were only mentioned, whose closing tags are mentions too
    unclosed: set[str] = set()  # known to have no closing tag further on
    tag_or_quotation = re.compile(f"{_QUOTATION}|{_TAG}", re.MULTILINE)
    while found := tag_or_quotation.search(text, position):
        start, position = found.span()
        if not found.lastgroup:
            continue
        before, after, family = text[max(start - 12, 0) : start], text[position : position + 12], _family(found[0])
        if found["closing"] and family in mentioned:
            mentioned.remove(family)
            continue
        if _is_quoted(found) or re.match(_FOLLOWS_MENTION, after):
            continue
        starts_sentence = start == boundary or re.search(_SENTENCE_END, before)
        goes_on = before.endswith(" ") and not starts_sentence and re.match(" [a-z]", after)
        introduced = goes_on or re.search(_LEADS_TO_MENTION, before)
        # In an XML answer, an element such as <reasoning> is data, but <think> and <thinking> never are.
        is_in_xml = family != "think" and before.endswith((">", "\t", "  "))
        if found["closing"]:
            if introduced:
                continue
            yield 0, position
        elif not starts_sentence and (introduced or family in unclosed or is_in_xml):
            mentioned.add(family)
            continue
        elif closing := _closing_tag(text, position, family):
            position = closing.end()
            yield start, position
        elif starts_sentence:
            yield start, None
            return
        else:
            unclosed.add(family)
            continue
        boundary = position + text.startswith(" ", position)


def _closing_tag(text: str, position: int, family: str) -> re.Match[str] | None:
    tags = re.compile(_TAG).finditer(text, position)
    return next((tag for tag in tags if tag["closing"] and _family(tag[0]) == family and not _is_quoted(tag)), None)


def _family(tag: str) -> str:
    """Gives an opening tag and its closing tag one name. Models mix up `think` and `thinking`."""
    return next((name for name in _FAMILIES if name in tag.lower()), "")


def _is_quoted(tag: re.Match[str]) -> bool:
    before, after = tag.string[max(tag.start() - 1, 0) : tag.start()], tag.string[tag.end() : tag.end() + 1]
    return before == after and before in ("`", '"', "'")
