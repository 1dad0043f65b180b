"""Many ways to spoil a sound sentence, after the slips that captioners and typists make.

A spoilt copy that is still English would teach the discriminator to reject English. So each fault
acts only on the classes of words where it is sure to do harm, and a local edit is dropped if the
training text holds its like. The classes are read off that text; no tagger is needed.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from core.formats.text import ngrams
from core.models.spelling import NAME, QUOTED, in_dictionary

Words = list[str]
Damaged = tuple[Words, list[int]]  # the words, and the places of the damage

ONE = frozenset("a an another each".split())
MANY = frozenset("two three four several many".split())
DETERMINERS = ONE | MANY | frozenset("the his her its their some".split())
PREPOSITIONS = frozenset(
    "of in on at with to from by near beside behind under above into against along across".split()
)
AUXILIARIES = {"is": "are", "are": "is", "has": "have", "have": "has"}  # and the wrong number
FUNCTION = DETERMINERS | PREPOSITIONS | {*AUXILIARIES, "and", "or", "there", "that", "it", "'s"}
_STOPS = frozenset(".,")
_NEVER_LAST = frozenset("a an the its their and or of with at from to into against is are".split())
# Verbs that few things can do, or have done to them.
_CHOOSY = ("wear", "eat", "rid", "drink", "smil", "graz", "swing", "walk", "play", "flying")
_ONSETS = (
    "b bl br d dr f fl fr g gl gr j k kl m n p pl qu qw r s sk sn spr t thr v w x z zl".split()
)
_CODAS = "b ck f g k ll m mp n nk p ps rf rg rp sh t x z ble ling ped s ns".split()


def marks(words: Words, spoilt: Words) -> list[int]:
    """Where the copy differs; for a gap, the words on both sides."""
    if len(words) == len(spoilt):
        return [place for place, word in enumerate(spoilt) if word != words[place]]
    start, end, shorter = 0, 0, min(len(words), len(spoilt))
    while start < shorter - 1 and words[start] == spoilt[start]:
        start += 1
    while start + end < shorter and words[-1 - end] == spoilt[-1 - end]:
        end += 1
    return list(range(start, len(spoilt) - end)) or list(range(max(start - 1, 0), start + 1))


def _put(words: Words, start: int, end: int, *new: str) -> Words:
    return [*words[:start], *new, *words[end:]]


def _ing(verb: str) -> set[str]:
    """What the -ing form of a verb in -s may be."""
    stem = verb.removesuffix("s")
    return {f"{start}ing" for start in (stem, stem[:-1], stem + stem[-1:], stem[:-2] + "y")}


class Faults:
    """Sentences are lists of words that end in a full stop. Each fault lists its possible copies."""

    def __init__(self, sentences: Sequence[Words]) -> None:
        self._sentences = sentences
        self._trigrams = Counter(t for words in sentences for t in ngrams(["", *words, ""], 3))
        self._count = Counter(word for words in sentences for word in words)
        self._read_classes()
        self._common = [n for n in sorted(self._nouns) if self._count[n] >= 40] or ["thing"]
        self._company: dict[tuple[str, bool], set[str]] = defaultdict(set)
        for words in sentences:
            for place, role in self._roles(words):
                self._company[role].add(words[place].removesuffix("s"))
        # Each fault's weight where it applies, and whether its like in the training text excuses it.
        self._faults: dict[Callable[[Words, random.Random], Iterator[Words]], tuple[int, bool]] = {
            self._repeat: (4, False),
            self._swap_neighbours: (9, True),
            self._swap_apart: (5, True),
            self._shuffle: (2, True),
            self._drop_link: (10, True),
            self._drop_noun: (9, True),
            self._drop_verb_or_subject: (5, False),
            self._cut_short: (4, True),
            self._drop_sequel: (14, False),
            self._echo: (11, False),
            self._invent: (1, False),
            self._miscount: (7, False),
            self._disagree: (11, False),
            self._wrong_article: (4, True),
            self._intrude: (6, True),
            self._splice: (6, True),
            self._salad: (4, False),
            self._miscast: (40, False),
        }

    def _share(self, fits: Callable[[str, str], bool]) -> dict[str, float]:
        """For each content word: the share of its uses between a word before and after that fit."""
        found: Counter[str] = Counter()
        for (before, word, after), count in self._trigrams.items():
            if word not in FUNCTION and word not in _STOPS and fits(before, after):
                found[word] += count
        return {word: count / self._count[word] for word, count in found.items()}

    def _read_classes(self) -> None:
        closing = PREPOSITIONS | {".", *AUXILIARIES}
        alone = self._share(lambda before, after: before in DETERMINERS and after in closing)
        nouns = {word for word, share in alone.items() if share >= 0.06}
        # "shirt" hardly ever stands alone, but it follows words that follow determiners.
        opens = self._share(lambda before, after: before in DETERMINERS and after not in closing)
        first = {word for word, share in opens.items() if share >= 0.3} - nouns
        described = self._share(
            lambda before, after: before in first and after in {*closing, "and"}
        )
        nouns |= {w for w, share in described.items() if share >= 0.25 and not w.endswith("ed")}
        nouns -= {QUOTED, NAME}
        nouns |= {word + "s" for word in nouns if word + "s" in self._count}
        acts = self._share(lambda before, after: before in nouns and after not in _STOPS)
        self._verbs = {
            word
            for word, share in acts.items()
            if share >= 0.45 and word.endswith("s") and alone.get(word, 0) < 0.04
            if any(form in self._count for form in _ing(word))
        }
        self._nouns = nouns = nouns - self._verbs
        leads = self._share(lambda before, after: after in nouns)
        self._adjectives = {word for word, share in leads.items() if share >= 0.4} - nouns
        self._adjectives -= {w for w in self._adjectives if w.endswith("ing")} | self._verbs
        # Words such as "made" and "holding", which nearly always have one kind of sequel.
        sequels = [self._share(lambda _, after: after in DETERMINERS)]
        sequels += [self._share(lambda _, after: after in ("of", "with", "by", "to", "from"))]
        sequels += [self._share(lambda _, after: after in ("in", "with"))]
        last = self._share(lambda _, after: after in _STOPS)
        self._needy = {
            word
            for shares in sequels
            for word, share in shares.items()
            if share >= 0.55 and self._count[word] >= 8 and last.get(word, 0) < 0.05
            if word not in nouns
        }
        self._classes = [sorted(group) for group in (nouns, self._verbs, self._adjectives)]

    def spoil(self, words: Words, rng: random.Random) -> Damaged:
        """A copy with one fault. A repeat is always possible, so the search ends."""
        faults, weights = list(self._faults), [weight for weight, _ in self._faults.values()]
        while True:
            fault = rng.choices(faults, weights)[0]
            if not (copies := [c for c in fault(words, rng) if c != words and len(c) > 1]):
                continue
            spoilt = rng.choice(copies)
            places, trigrams = marks(words, spoilt), ngrams(["", *spoilt, ""], 3)
            near = (t for place in places for t in trigrams[max(place - 1, 0) : place + 2])
            if not (self._faults[fault][1] and all(self._trigrams[t] for t in near)):
                return spoilt, places

    def _heads(self, words: Words) -> list[int]:
        """The places of nouns that end their phrase."""
        return [
            p
            for p, w in enumerate(words[:-1])
            if w in self._nouns and words[p + 1] not in self._nouns
        ]

    def _phrases(self, words: Words) -> list[tuple[int, int]]:
        """The start and end of each noun phrase that opens with a determiner."""
        found = []
        for head in self._heads(words):
            start = head - 1
            while start > 0 and (words[start] in self._adjectives or words[start] in self._nouns):
                start -= 1
            if start >= 0 and words[start] in DETERMINERS:
                found.append((start, head + 1))
        return found

    def _unlike(self, first: str, second: str) -> bool:
        """Whether one word surely cannot stand in the other's place."""
        groups = (DETERMINERS, PREPOSITIONS, AUXILIARIES, self._verbs, ("and",))
        return not {first, second} & _STOPS and any((first in g) != (second in g) for g in groups)

    def _any_word(self, rng: random.Random) -> str:
        return rng.choice(rng.choice(self._sentences)[:-1])

    def _repeat(self, words: Words, rng: random.Random) -> Iterator[Words]:
        size = min(rng.choice([1, 1, 1, 2, 2, 3, 3, 4, 5]), len(words) - 1)
        link = ["and"] if size > 2 and rng.random() < 0.4 else []
        for end in range(size, len(words)):
            again = [*link, *words[end - size : end]] * rng.choice([1, 1, 1, 2])
            yield _put(words, end, end, *again)

    def _swap_neighbours(self, words: Words, rng: random.Random) -> Iterator[Words]:
        heads = self._heads(words)
        for place, (first, second) in enumerate(ngrams(words[:-1], 2)):
            if self._unlike(first, second) or (first in self._adjectives and place + 1 in heads):
                yield _put(words, place, place + 2, second, first)

    def _swap_apart(self, words: Words, rng: random.Random) -> Iterator[Words]:
        first = rng.randrange(len(words) - 1)
        for second, word in enumerate(words[:-1]):
            if self._unlike(words[first], word):
                yield _put(_put(words, first, first + 1, word), second, second + 1, words[first])

    def _shuffle(self, words: Words, rng: random.Random) -> Iterator[Words]:
        size = min(rng.choice([4, 5, 6, 99]), len(words) - 1)
        start = rng.randrange(len(words) - size)
        yield _put(words, start, start + size, *rng.sample(words[start : start + size], size))

    def _drop_link(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for place, word in enumerate(words[:-1]):
            before, after = words[place - 1], words[place + 1]
            joins = word in ("of", "to") or (
                (word in PREPOSITIONS or word == "and")
                and after in DETERMINERS
                and before not in PREPOSITIONS
            )
            article = word in ("a", "an") and place > 0 and before not in ("and", ",")
            if joins or (article and rng.random() < 0.5):
                yield _put(words, place, place + 1)

    def _drop_noun(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for start, end in self._phrases(words):
            if words[start] in ("a", "an", "the", "its", "their"):
                yield _put(words, start + 1, end)
                if words[end - 2] in self._adjectives:
                    yield _put(words, end - 1, end)
            if words[start - 1] in _NEVER_LAST and words[end] in PREPOSITIONS | {"and"}:
                yield _put(words, start, end)

    def _drop_verb_or_subject(self, words: Words, rng: random.Random) -> Iterator[Words]:
        """But "A dog on a sofa" and "A man riding a horse" are fair captions."""
        for place, word in enumerate(words[:-1]):
            if word in AUXILIARIES or word in self._verbs:
                after = words[place + 1]
                bare = word in AUXILIARIES and after in self._adjectives
                if after in DETERMINERS or bare or words[0] in ("he", "she", "it", "they", "there"):
                    yield _put(words, place, place + 1)
                if rng.random() < 0.4:
                    yield words[place:]
                return

    def _cut_short(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for place, word in enumerate(words[2:-2], 2):
            dangles = word in ("on", "in") and not {"has", "have", "with"} & set(
                words
            )  # "has it on"
            if word in _NEVER_LAST or dangles:
                yield [*words[: place + 1], "."]

    def _drop_sequel(self, words: Words, rng: random.Random) -> Iterator[Words]:
        """Such as "The door is made" and "The man is holding"."""
        for place, word in enumerate(words[1:-2], 1):
            if word in self._needy and self._trigrams[words[place - 1], word, "."] < 8:
                yield [*words[: place + 1], "."]

    def _echo(self, words: Words, rng: random.Random) -> Iterator[Words]:
        """Such as "a chair in front of the chair", "a hat and a hat" and "white and white"."""
        phrases = self._phrases(words)
        for index, (start, end) in enumerate(phrases):
            noun = words[end - 1]
            for later, stop in phrases[index + 1 : index + 3]:
                yield _put(words, later, stop, *words[start:end])
                yield _put(words, later, stop, rng.choice(["the", words[start]]), noun)
            if rng.random() < 0.3:
                yield _put(words, end, end, "and", *words[start:end])
        for place, (first, link, second) in enumerate(ngrams(words, 3)):
            if link in ("and", ",", "of") and not {first, second} & (FUNCTION | _STOPS):
                yield _put(words, place + 2, place + 3, first)
            if link in ("is", "are") and first in self._nouns and words[place + 3 :] == ["."]:
                yield _put(words, place + 2, place + 3, *rng.choice([[first], ["a", first]]))

    def _invent(self, words: Words, rng: random.Random) -> Iterator[Words]:
        def made_up() -> str:
            word = rng.choice(_ONSETS) + rng.choice("aeiou") + rng.choice(_CODAS)
            return made_up() if in_dictionary(word) else word

        share, spared = rng.choice([0, 0, 0.5, 1]), FUNCTION if rng.random() < 0.8 else ()
        places = [p for p, word in enumerate(words[:-1]) if word not in spared]
        chosen = {p for p in places if rng.random() < share} or rng.sample(places, bool(places))
        yield [made_up() if place in chosen else word for place, word in enumerate(words)]

    def _miscount(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for start, end in self._phrases(words):
            noun = words[end - 1]
            if words[start] in ONE and noun + "s" in self._nouns and words[start + 1] != "few":
                yield _put(words, end - 1, end, noun + "s")
                yield _put(words, start, start + 1, rng.choice(["two", "two", *sorted(MANY)]))
            elif words[start] in MANY and noun[:-1] in self._nouns:
                yield _put(words, end - 1, end, noun[:-1])
                yield _put(words, start, start + 1, "a")

    def _wrong_article(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for place, word in enumerate(words[:-1]):
            if word in ("a", "an") and words[place + 1][0] not in "hu":
                yield _put(words, place, place + 1, "an" if word == "a" else "a")
        for head in self._heads(words):
            if words[head - 1] in _NEVER_LAST - DETERMINERS | {"has", "in", "on"}:
                yield _put(words, head, head, "a")

    def _disagree(self, words: Words, rng: random.Random) -> Iterator[Words]:
        for place, word in enumerate(words[:-1]):
            simple = not {"and", "of"} & set(words[:place])  # else either number may be right
            if word in AUXILIARIES and simple:
                yield _put(words, place, place + 1, AUXILIARIES[word])
            elif word in self._verbs and simple and word[:-1] in self._count:
                yield _put(words, place, place + 1, *rng.choice([[word[:-1]], ["is", word]]))
            elif word + "s" in self._verbs and simple and words[place - 1].endswith("s"):
                yield _put(words, place, place + 1, word + "s")
            elif word.endswith("ing") and words[place - 1] in ("is", "are"):
                stems = [
                    s for s in (word[:-3], word[:-3] + "e", word[:-4]) if s + "s" in self._verbs
                ]
                yield from (_put(words, place, place + 1, stem) for stem in stems[:1])

    def _intrude(self, words: Words, rng: random.Random) -> Iterator[Words]:
        stray = rng.choice(["the", "a", "a", "of", "is", "are", "and", "with", "on", "in", "has"])
        for place, word in enumerate(words[:-1]):
            other = self._any_word(rng)
            if self._unlike(word, other) and other not in self._adjectives and word in FUNCTION:
                yield _put(words, place, place + 1, other)
            if word in DETERMINERS - MANY or (word in PREPOSITIONS and stray not in DETERMINERS):
                yield _put(words, place + 1, place + 1, stray)
            if word in self._verbs or word in AUXILIARIES:
                yield _put(words, place, place, stray)

    def _splice(self, words: Words, rng: random.Random) -> Iterator[Words]:
        """One sentence runs into another, or into a second verb."""
        other = rng.choice(self._sentences)
        verbs = [p for p, word in enumerate(other) if word in ("is", "are", "has")]
        for start, end in self._phrases(words)[1:]:
            said = any(word in self._verbs or word in AUXILIARIES for word in words[:start])
            if said and verbs and not {"and", ",", "that", "while", "as"} & set(words[:end]):
                yield [*words[:end], *other[rng.choice([0, verbs[0], verbs[0]]) :]]

    def _salad(self, words: Words, rng: random.Random) -> Iterator[Words]:
        if rng.random() < 0.5:
            drawn = (self._any_word(rng) for _ in range(30))
            content = rng.random() < 0.5
            kept = [word for word in drawn if not (content and word in FUNCTION)]
            yield [*kept[: rng.randint(3, 9)], "."]
        else:  # grammar without sense
            kinds = (self._nouns, self._verbs, self._adjectives)
            pools = [
                [p for k, p in zip(kinds, self._classes, strict=True) if w in k] for w in words
            ]
            if sum(map(bool, pools)) >= 4:
                yield [rng.choice(p[0]) if p else w for w, p in zip(words, pools, strict=True)]

    def _roles(self, words: Words) -> Iterator[tuple[int, tuple[str, bool]]]:
        """The places of choosy verbs' subjects and objects; with each, the verb and which it is."""
        heads = self._heads(words)
        for place, word in enumerate(words):
            verb = next(filter(word.startswith, _CHOOSY), "")
            goes_on = word.endswith("ing") and words[place - 1] in ("is", "are")
            if verb and heads and (word in self._verbs or goes_on):
                if heads[0] == place - 1 - goes_on:
                    yield heads[0], (verb, False)
                if words[place + 1] in DETERMINERS and heads[-1] > place:
                    yield next(head for head in heads if head > place), (verb, True)

    def _miscast(self, words: Words, rng: random.Random) -> Iterator[Words]:
        """Such as "The table wears a hat" and "A man is eating a bus"."""
        for place, role in self._roles(words):
            noun = rng.choice(self._common)
            company = self._company[role]
            if not role[1]:  # whoever does one of these things may do the others
                company = company | self._company["wear", False] | self._company["walk", False]
            if (
                noun.endswith("s") == words[place].endswith("s")
                and noun.removesuffix("s") not in company
            ):
                yield _put(words, place, place + 1, noun)
