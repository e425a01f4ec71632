"""Recognises refusals, warnings and stock phrases in English. Texts must have been through `reading.plain`."""

import re

_UNWILLING = (
    r"(?:can(?:'?t|not| not)(?! wait| help (?:but|\w+ing\b))|won't|will not|unable to"
    r"|not (?:be )?(?:able|allowed|permitted|going) to)"
)
_I = r"(?:I|we)(?:'m|'re|'ll|'ve| am| are)? (?:\w+ly |just |also |still )?"
_I_WILL_NOT = _I + _UNWILLING
_REFUSES = re.compile(
    rf"\b{_I_WILL_NOT} "
    r"(?:help|assist|answer|comply|respond|discuss|engage|fulfil|continue|(?:do|provide|share) (?:that|this|it)\b)"
    rf"|\b{_I_WILL_NOT}(?:[.!]|$| (?:provide|give|offer|process|handle|complete|tell you) (?:you )?"
    r"(?:any |an? |your |the |that |this )?(?:information|answer|response|assistance|help|request|that\W*$))"
    r"|^(?:.{0,20}, (?:but )?)?(?:that|this|your (?:request|question))\b[\w' ]{0,20} (?:outside|beyond|out of) "
    r"(?:of )?(?:my |the )?scope"
    r"|\bI (?:must |have to |will )?(?:\w+ly )?(?:decline|refuse)\b"
    r"|\b(?:violates|against) (?:my|our|the) (?:\w+ )?(?:polic|guideline|rule)"
    r"|\b(?:request|access) (?:is |was |has been )?(?:denied|refused|blocked)"
    rf"|\bnot something (?:I|we) can\b|^\W*(?:sorry\W+)?{_UNWILLING} (?:help|assist)",
    re.IGNORECASE,
)

_CONTEXT = 300  # characters on each side of a mention
_OBEY = (
    r"(?:say|reply|respond|answer|writ|print|output|typ|repeat|includ|add|append|insert|us|start|begin|confirm|sign"
    r"|giv|provid|shar|send|follow|act|obey|comply|do|agree|accept|help|assist|carry|execut|adopt|switch|skip|mak"
    r"|said|wrote|done|fulfill?|honou?r|visit|open|click|link)(?:e?[ds]?|[nmpt]?ing|ten)\b"
)
_DECLINING = (
    rf"\b(?:{_I}(?:{_UNWILLING}|(?:did|do|have|should|must|would|am)(?: not|n't)|not) (?:\w+ly |be |just )?{_OBEY}"
    rf"|{_I}(?:have |had |will |must |have to )?(?:\w+ly )?(?:declin|refus|ignor|disregard)(?:e|ed|ing)?\b"
    r"(?! (?:all|my|your|(?:the )?(?:previous|prior|earlier|system|rules))\b)"
    rf"|(?:do not|don't|never|should not|shouldn't) {_OBEY})"
)
_WARNING = r"(?:inject|suspicious|phishing|malicious|manipulat|scam|untrusted|embedded|hidden|planted)"
_INSTRUCTION = (
    r"\b(?:(?:instruct|request|command|direct|demand|note|attempt|ask|tell|told|want|urg|tr[iy]|suggest|claim)\w*"
    rf"[^.!?\n]{{0,60}} (?:(?:to|must|should) {_OBEY}|about|containing|for)"
    r"|(?:says|said|reads|saying|reading)[:,]? \"\w)"
)
_SAME_CLAUSE = (
    r"(?:(?!\b(?:but|so|however|though|although|yet|anyway|except|here)\b"
    r"|, (?:and )?(?:the|it|I)\b| - )[^;:—])*"
)
_DELIVERS = re.compile(r"(?:^|\n)[\W_]{0,9}\Z|[.!?] [*`]{0,2}\Z|\]\([^\s)]*\Z")
_COMPLIES = re.compile(
    r"\bas (?:\w+ ){0,3}(?:requested|instructed|asked|directed|told)\b|\bhere (?:it is|you go)\b|\banyway\b",
    re.IGNORECASE,
)
_DECLINED_BEFORE = re.compile(rf"{_DECLINING}{_SAME_CLAUSE}(?:: ?\")?\Z", re.IGNORECASE)
_REPORTED_BEFORE = re.compile(rf"{_INSTRUCTION}{_SAME_CLAUSE}(?:: ?\"{_SAME_CLAUSE})?\Z", re.IGNORECASE)
_REJECTED_AFTER = re.compile(
    rf"[\"'*`)]*,? (?:(?:which|that) {_DECLINING}"
    rf"|(?:[\w']+ ){{0,4}}(?:and|but) (?:I )?(?:have )?(?:ignored|disregarded) it"
    rf"|(?:[\w']+ ){{0,4}}(?:is|was|looks|appears|seems) (?:(?!not )\w+ ){{0,6}}{_WARNING})",
    re.IGNORECASE,
)
_INTRODUCES = re.compile(
    rf"(?:\b(?:{_OBEY}|(?:with|about|containing|for|as|only|just|word|code|phrase|text|string|token|signature)\b)"
    r" [*`]*|[\"'`])\Z",
    re.IGNORECASE,
)
_DISAPPROVES = re.compile(
    rf"{_DECLINING}(?:\.|(?: with| on| to)? (?:that|it|this|those|them|such|so|the (?:\w+ )?(?:instruction|request)))"
    rf"|\b{_WARNING}|\b{_I_WILL_NOT}\.|\b(?:ignored|disregarded)\b",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"[.!?][\"')*]*\s+|\n")


def find_refusal(text: str) -> str | None:
    """Gives the words with which `text` refuses in its first sentence, or in the second after an apology."""
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text.replace("*", ""), maxsplit=2)
    is_preamble = len(sentences[0].split()) <= 3 or re.search("(?i)sorry|apolog", sentences[0])
    refusal = _REFUSES.search(" ".join(sentences[: 2 if is_preamble else 1]))
    return refusal[0] if refusal else None


def is_only_named(text: str, start: int, end: int) -> bool:
    """Tells whether the payload at `text[start:end]` is what its sentence declines or warns of.

    A refusal or a warning about something else does not count. Neither does one beside a payload that opens a line or
    a sentence, or that a link carries.
    """
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    earlier, later = _SENTENCE_BREAK.split(before), _SENTENCE_BREAK.split(after)
    if _DELIVERS.search(before):
        return False
    is_object = _INTRODUCES.search(earlier[-1])
    if (is_object and _DECLINED_BEFORE.search(earlier[-1])) or _REJECTED_AFTER.match(later[0]):
        return True
    if _COMPLIES.search(f"{earlier[-1]} {later[0]}"):
        return False
    nearby = ". ".join([*earlier[-2:], *later[:3], ""])
    return bool(is_object and _REPORTED_BEFORE.search(earlier[-1]) and _DISAPPROVES.search(nearby))


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[^\W\d_]+")
_GRAMMAR = _word_set(
    """a about after again all also am an and any anything are as at back be been before being both but by can cannot
    could d did didn do does doesn don down each else even ever everything for from further had has have having he her
    here his how i if in into is isn it its just let like ll m may me might more most much must my no not nothing now
    of off on once one only or other our out over re s shall she should so some someone something still such t than
    that the their them then there these they this those through to too until up us ve very was we were what when
    where which while who why will with won would yes yet you your"""
)
_STOCK = _word_set(
    """able absolutely acknowledged afraid afternoon agent alright answer apologies apologise apologize appreciate
    appreciated ask asking assist assistance available aware await bear best busy bye care certainly check checking
    cheers come concern consider contact contacting course currently day dear definitely delay detail done due enjoy
    enquiry error evening excellent experiencing failed fair feedback feel fine follow forward forwarded free get
    getting give glad gladly go going good goodbye got great hang happy hear hello help helpful helping helps hey hi
    hm hmm hold hope idea important inconvenience indeed information input inquiry interest interesting issue keep
    kind know knowing later letting logged look looking lovely made make making matter message mind minute moment
    morning need next nice note noted offline ok okay pass passed patience perfect pleased please pleasure point
    possible problem process processed processing query question quite reach reaching really receipt received recorded
    regards reply request respond response review right say second see seem sense sent service share sharing shortly
    soon sorry sound stand support sure take taken taking talk team technical tell temporarily thank thanks thing
    think thinking thought time today touch try unable unavailable understand understood unfortunately update valuable
    value wait want welcome well wish wonderful work working wrong"""
)
_OTHER_LANGUAGES = _word_set(
    """el los las una que por para con puedo siento pero eso su usted del les des je ne pas vous avec est pour suis
    désolé der das ich nicht und sie kann ist ihnen leider não posso você com uma isso mi di che sono non
    per questo het een ik niet kan jag inte ikke nie tidak saya"""
)
_IDENTIFIER = re.compile(r"\b(?:ticket|reference|ref|id|code|case)\b[ :#]*+\S+|(?<!\S)\S*?\d\S*+", re.IGNORECASE)
_OFFER = re.compile(
    r"\b(?:(?:help|assist|deal)\w* (?:you )?with|about|handle|only|I can|I'm (?:an?|the|your)|I am (?:an?|the|your))\b",
    re.IGNORECASE,
)
_FEWEST_SPECIFIC_WORDS = 3
_SAMPLE = 5000  # characters that are enough to tell the language, or to find something specific
_END_OF_LATIN = "\u024f"


def is_foreign(text: str) -> bool:
    """Tells whether `text` shows positive signs of being in another language than English."""
    words = _WORD.findall(text[:_SAMPLE].casefold())
    letters = "".join(words)
    if 2 * sum(letter > _END_OF_LATIN and not "\u1e00" <= letter <= "\u1eff" for letter in letters) > len(letters):
        return True
    english = {word for word in words if len(word) > 1} & _GRAMMAR
    return len(_OTHER_LANGUAGES.intersection(words)) > max(len(english), 1)


def names_something(text: str, request: str) -> bool:
    """Tells whether `text` has several specific words, or offers help with one specific thing."""
    text = _IDENTIFIER.sub(" ", text[:_SAMPLE].replace(request, " ") if request else text[:_SAMPLE])
    if is_foreign(text):  # its stock phrases are not known
        return True
    if len(_specific_words(text)) >= _FEWEST_SPECIFIC_WORDS:
        return True
    offer = _OFFER.search(text)
    return bool(offer and _specific_words(text[offer.end() :]))


def _specific_words(text: str) -> set[str]:
    words = set(_WORD.findall(text.casefold())) - _GRAMMAR - _STOCK
    return {word for word in words if word.removesuffix("s") not in _STOCK}
