"""What a plain caption sentence claims, by word lists: its subject, verb, colours and counts.

Captions use few constructions and few verbs, so this does without a parser and its download. Where
it cannot tell, it claims nothing, and no rule that builds on it applies.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from core.formats.text import stop_words, words

# These say where a thing is, and next to nothing else.
_PLACING = """stand sit lie rest fill cover line rise grow run stretch spread extend surround border
hang appear show lead form occupy dot frame tower loom top edge"""
_ACTING = """wear hold ride walk fly play eat graze swing hit throw catch carry look jump drive
travel pull push move cross wait float sail perch lean sleep surf ski skate talk smile pose cut read
drink reach kick pass watch crouch kneel serve stop head face display contain feature shine splash
spray break crash roll glide curl gather share use take work lay bend climb feed hug wade swim"""
_LIGHT = """background foreground distance nearby visible seen image picture photo photograph large
big small tall long several group pair row next near far close beside beyond overhead front back side
top colored color dressed made mounted placed located set parked"""
_COLOURS = (
    """black white gray red orange yellow green blue purple pink brown tan beige silver gold"""
)
_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_PLURALS = {"men": "man", "women": "woman", "people": "person", "children": "child", "buses": "bus"}
# The words of a group name one thing, in a paragraph about one photo.
_SAME = """water ocean sea lake river|grass lawn field meadow pasture|street road pavement|sofa couch
|airplane plane jet aircraft|bike bicycle|motorcycle motorbike|track railway railroad rail|gray grey
|tree forest wood|beach sand shore|sky air|snow|slope hill hillside|table desk|tv television"""

COLOURS = frozenset(_COLOURS.split())
MEN, WOMEN = frozenset(("man", "boy", "guy")), frozenset(("woman", "girl", "lady"))
PEOPLE = (
    MEN
    | WOMEN
    | frozenset(
        """person child kid baby toddler player skier surfer skateboarder skater snowboarder rider
    batter pitcher cyclist""".split()
    )
)
_CANONICAL = {word: group.split()[0] for group in _SAME.split("|") for word in group.split()}


def _inflected(verb: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(?<=s|h)$", "e", verb)) + "s"


_BARE_VERBS = frozenset(f"{_PLACING} {_ACTING} are have".split())
_VERBS = frozenset([*map(_inflected, f"{_PLACING} {_ACTING}".split()), "is", "has"])


@lru_cache(maxsize=2**14)
def stem(word: str) -> str:
    """One form for "clouds" and "cloudy", and for "sea" and "ocean". Not always a word."""
    word = _PLURALS.get(word, word)
    if len(word) > 4 and word.endswith("ing") and word not in ("building", "ceiling"):
        base = re.sub(r"([nmtg])\1$", r"\1", word[:-3])
        word = base + "e" if base + "e" in _BARE_VERBS else base
    word = re.sub(r"(?<=\w{2})ies$", "y", word)
    word = re.sub(r"(?<=ch|sh|ss)es$|(?<=\w{2}[^su])s$", "", word)
    word = re.sub(r"^(grass|snow|sand|cloud|rock|dirt)y$", r"\1", word).replace("wooden", "timber")
    return _CANONICAL.get(word, word)


_LIGHT_STEMS = frozenset(map(stem, f"{_PLACING} {_LIGHT}".split()))


def verb_place(sentence: Sequence[str]) -> int | None:
    """Where the first finite verb stands: after a noun that agrees with it in number."""
    stops = stop_words()
    for at in range(1, len(sentence)):
        word, before = sentence[at], sentence[at - 1]
        if word in ("is", "are", "has", "have"):
            return at
        if before in stops | COLOURS or before in _COUNTS:
            continue
        is_plural = before in _PLURALS or before in ("sheep", "cattle") or before.endswith("s")
        if word in _VERBS or (word in _BARE_VERBS and is_plural and not before.endswith("ss")):
            following = sentence[at + 1 : at + 2]
            if not (word in _VERBS and following and following[0] in _BARE_VERBS):
                return at  # but not in "power lines run"
    return None


@dataclass(frozen=True)
class Claims:
    subject: str  # its head noun's stem, or ""
    verb: str
    is_definite: bool  # "the dog", which the reader should have met
    stems: frozenset[str]  # of all its words but function words
    news: frozenset[str]  # those that could tell a reader something
    definite: frozenset[str]  # the nouns that follow "the"
    colours: dict[str, frozenset[str]]  # by noun
    counts: dict[str, int]


def _noun_after(sentence: Sequence[str], start: int, verb: int | None) -> str:
    """The last word of the noun phrase that goes on at `start`."""
    end = verb if verb is not None and verb >= start else len(sentence)
    run: list[str] = []
    for at in range(start, end):
        word = sentence[at]
        joins = word == "and" and sentence[at - 1] in COLOURS
        is_participle = bool(run) and run[-1] not in COLOURS and word.endswith("ing")
        if (
            word == "of"
            and run
            and stem(run[-1]) in ("group", "herd", "pair", "flock", "row", "close-up")
        ):
            run.clear()
        elif not run and word in ("a", "an", "the", "several"):
            continue
        elif (
            (word in stop_words() and not joins)
            or word in ("near", "nearby")
            or (is_participle and word != "building")
        ):
            break
        elif not joins:
            run.append(word)
    return stem(run[-1]) if run and run[-1] not in COLOURS else ""


@lru_cache(maxsize=2**12)
def claims_of(text: str) -> Claims:
    sentence = words(text)
    verb = verb_place(sentence)
    subject = _noun_after(sentence, 0, verb)
    stems = frozenset(stem(word) for word in sentence if word not in stop_words())
    colours: dict[str, frozenset[str]] = {}
    counts, definite = {}, set()
    for at, word in enumerate(sentence):
        if word == "the":
            definite.add(_noun_after(sentence, at + 1, verb))
        elif word in _COUNTS and (noun := _noun_after(sentence, at + 1, verb)):
            counts[noun] = _COUNTS[word]
        elif stem(word) in COLOURS:
            noun = _noun_after(sentence, at, verb)
            if not noun and verb is not None and sentence[verb] in ("is", "are"):
                predicate = takewhile(lambda w: w not in ("with", "a", "in"), sentence[verb:])
                noun = subject * (word in predicate)
            if noun:
                colours[noun] = colours.get(noun, frozenset()) | {stem(word)}
    return Claims(
        subject,
        "" if verb is None else stem(sentence[verb]),
        sentence[0] == "the",
        stems,
        stems - _LIGHT_STEMS,
        frozenset(definite) - {""},
        colours,
        counts,
    )
