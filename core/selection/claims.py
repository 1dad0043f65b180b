"""What a plain caption sentence claims, by word lists: its subject, its verb, the things it names.

Captions use few constructions and few verbs, so this does without a parser and its download. Where
it cannot tell, it claims nothing, and no rule that builds on it applies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from core.formats.text import is_word, tokens
from core.selection import lexicon
from core.selection.lexicon import (
    ALSO_NOUNS,
    AUXILIARIES,
    BARE_VERBS,
    DETERMINERS,
    SINGULAR_VERBS,
    describes,
    function_words,
    is_plural,
    stem,
)

_PRONOUNS = ("he", "she", "it", "they", "one")


def _is_plain_verb(word: str) -> bool:
    verb = SINGULAR_VERBS.get(word, word)
    return word in AUXILIARIES or (verb in BARE_VERBS and verb not in ALSO_NOUNS)


def verb_place(sentence: Sequence[str]) -> int | None:
    """Where the first finite verb stands: after a noun that agrees with it in number."""
    functions, is_many, is_one = function_words(), False, sentence[0] in ("a", "an", "another")
    for at in range(1, len(sentence)):
        word, before = sentence[at], sentence[at - 1]
        after = sentence[at + 1] if at + 1 < len(sentence) else "."
        is_joint = before == "and" and not describes(sentence[at - 2])
        is_many = is_many or is_joint or is_plural(before) or before in ("sheep", "of")
        is_one = is_one and (at == 1 or before not in functions | DETERMINERS or before == "and")
        if word in AUXILIARIES or (_is_plain_verb(word) and before not in ("a", "the", "to")):
            return at
        if (before in functions | DETERMINERS and before not in _PRONOUNS) or not is_word(before):
            continue
        if after in AUXILIARIES or after in ("of", "and", ",") or _is_plain_verb(after):
            continue
        is_closed = after in functions | DETERMINERS or not is_word(after)
        is_noun = is_one or before == "light" or "in" in sentence[max(at - 4, 0) : at - 1]
        if describes(before) and not (is_closed and is_noun):
            continue  # "white lines", but "a man in white stands"
        if word in SINGULAR_VERBS:
            if after not in BARE_VERBS and after not in SINGULAR_VERBS:
                return at  # but not in "power lines run"
        elif word in BARE_VERBS:
            is_sure = (
                is_plural(before)
                or before == "sheep"
                or word in ("stand", "walk")
                or after in ("a", "the")
            )
            if is_many and is_sure and after not in SINGULAR_VERBS:
                return at
        elif is_one and is_closed and is_plural(word):
            return at  # no plural noun follows "a"
    return _unlisted_verb(sentence)


def _unlisted_verb(sentence: Sequence[str]) -> int | None:
    """The word that ends the first phrase, if it agrees with the noun before: "waves lap at"."""
    closed = function_words() | DETERMINERS
    start = next((at for at, word in enumerate(sentence) if word not in DETERMINERS), 0)
    at = next((at for at in range(start, len(sentence)) if sentence[at] in closed), start) - 1
    if at <= start or sentence[at + 1] in ("of", "and") or describes(sentence[at - 1]):
        return None
    is_single = sentence[0] == "the" and is_plural(sentence[at])
    agrees = is_single != is_plural(sentence[at - 1])
    return at if agrees and is_word(sentence[at]) and not is_participle(sentence[at]) else None


def clause_starts(sentence: Sequence[str]) -> list[int]:
    """Where each clause with a subject and a verb of its own begins."""
    starts = [0]
    for at, word in enumerate(sentence[:-1]):
        joins = word in ("while", "but", "as", ";") or (
            word == "and"
            and at > 0
            and (sentence[at - 1] == "," or sentence[at + 1] in DETERMINERS)
        )
        first, rest = sentence[starts[-1] : at], sentence[at + 1 :]
        if joins and first and verb_place(first) and verb_place(rest):
            starts.append(at + 1)
    return starts


@dataclass(frozen=True)
class Mention:
    """A noun phrase. One of descriptors alone, such as "black and white", has no noun."""

    word: str  # the noun as it is written
    noun: str  # its stem
    determiners: frozenset[str]
    modifiers: frozenset[str]  # stems
    before: str  # the token on either side
    after: str

    @property
    def is_plural(self) -> bool:
        return is_plural(self.word) or self.count > 1 or "several" in self.determiners

    @property
    def count(self) -> int:
        """0 if it gives none."""
        return max((lexicon.COUNTS.get(word, 0) for word in self.determiners), default=0)

    @property
    def is_known(self) -> bool:
        """Whether the reader is meant to have met it: "the dog", "both dogs", "one dog"."""
        return bool(self.determiners & {"the", "both", "each", "one"})

    @property
    def is_other(self) -> bool:
        return bool(self.determiners & lexicon.OTHERS)

    @property
    def is_owned(self) -> bool:
        return bool(self.determiners & lexicon.POSSESSIVES)

    @property
    def is_new(self) -> bool:
        return not (self.is_known or self.is_other or self.is_owned)


def is_participle(word: str) -> bool:
    nouns = lexicon.NOUNS_IN_ING | lexicon.NOUNS_IN_ED
    return word.endswith(("ing", "ed")) and word not in nouns


def _mentions(clause: Sequence[str], verb: int | None) -> Iterator[Mention]:
    functions = function_words()
    determiners: list[str] = []
    run: list[str] = []
    before = ""
    for at, word in enumerate([*clause, "."]):
        after = clause[at + 1] if at + 1 < len(clause) else "."
        is_open = not run or describes(run[-1])  # its noun is yet to come
        if word in ("and", ",") and run and is_open and (describes(after) or word == ","):
            continue
        if word == "of" and (stem(run[-1]) in lexicon.COLLECTIVES if run else determiners):
            determiners, run = [], []
            continue
        ends = (
            at == verb
            or not is_word(word)
            or word in functions | DETERMINERS
            or _is_plain_verb(word)
            or (is_participle(word) and (after in functions or not is_word(after)))
            or (is_participle(word) and word.endswith("ing") and not (is_open and determiners))
        )
        if not ends:
            run.append(word)
            continue
        if run:
            is_noun = not is_open or (run[-1] == "light" and bool(determiners))
            head = run.pop() if is_noun else ""
            own = frozenset(determiners) - ({"a"} if "few" in determiners else set())
            yield Mention(head, stem(head), own, frozenset(map(stem, run)), before, word)
            determiners, run = [], []
        if word in DETERMINERS:
            determiners.append(word)
        else:
            determiners, before = [], word


@dataclass(frozen=True)
class Claims:
    tokens: tuple[str, ...]
    subject: Mention | None  # None for a pronoun; the owner in "the dog's collar"
    verb: str  # of the first clause, in its bare form; or ""
    mentions: tuple[Mention, ...]
    stems: frozenset[str]  # of all its words but function words
    looks: dict[str, frozenset[str]]  # the colours and materials of each noun

    @property
    def topic(self) -> str:
        return self.subject.noun if self.subject else ""

    @property
    def is_about_another(self) -> bool:
        """As in "Another boat sails past", or in "A man stands beside her"."""
        is_beside = self.tokens[-2:-1] in (("him",), ("her",)) and self.verb in lexicon.POSTURES
        return bool(self.subject) and (
            self.mentions[0].is_other or (is_beside and self.topic in lexicon.PEOPLE)
        )

    @property
    def nouns(self) -> frozenset[str]:
        return frozenset(mention.noun for mention in self.mentions) - {""}


def _looks(mentions: Sequence[Mention]) -> Iterator[tuple[str, frozenset[str]]]:
    """Of one clause, whose first mention is its subject."""
    for mention in mentions:
        subject, noun = mentions[0], mention.noun
        is_said = not noun and mention.before in ("is", "are", "mostly") and subject.after != "'s"
        if is_said or (noun in lexicon.HIDES and subject.noun in lexicon.ANIMALS):
            noun = subject.noun
        if noun and (looks := mention.modifiers & (lexicon.COLOURS | lexicon.MATERIALS)):
            yield noun, looks


@lru_cache(maxsize=2**12)
def claims_of(text: str) -> Claims:
    sentence = tokens(text.replace("-and-", " and "))
    starts = clause_starts(sentence)
    mentions: list[Mention] = []
    looks: dict[str, frozenset[str]] = {}
    verbs = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        clause = sentence[start:end]
        at = verb_place(clause)
        verbs.append("" if at is None else AUXILIARIES.get(clause[at]) or stem(clause[at]))
        own = list(_mentions(clause, at))
        mentions += own
        for noun, found in _looks(own):
            looks[noun] = looks.get(noun, frozenset()) | found
    verb = verbs[0]
    if verb == "be":  # "is wearing"
        going = next((after for word, after in pairwise(sentence) if word in ("is", "are")), "")
        verb = stem(going) if going.endswith("ing") else verb
    first = mentions[0] if mentions else None
    is_subject = first and first.noun and (not first.before or sentence[0] == "there")
    return Claims(
        sentence,
        first if is_subject else None,
        verb,
        tuple(mentions),
        frozenset(
            stem(word)
            for word in sentence
            if is_word(word) and word not in function_words() | DETERMINERS
        ),
        looks,
    )
