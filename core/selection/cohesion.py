"""Rules that make sentences from different samples read as one paragraph.

The opening sentence comes first and the others follow in the order that their samples gave them.
A sentence that leans on a pronoun needs a chosen sentence that names what it stands for, and
goes straight after that one.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from core.formats.text import stop_words
from core.selection.pool import Sentence

_PEOPLE = "person player child kid baby skier surfer skateboarder snowboarder rider batter"
_MALE = frozenset(f"man boy guy gentleman male {_PEOPLE}".split())
_FEMALE = frozenset(f"woman girl lady female {_PEOPLE}".split())
_GENDERED = dict.fromkeys(("he", "his", "him"), _MALE) | dict.fromkeys(("she", "her"), _FEMALE)
_NEUTRAL = frozenset("it its they their these those both another other others".split())
_SCENE = frozenset("day daytime night nighttime sunny cloudy dark raining snowing outside".split())
_FRAME = frozenset("image photo picture photograph close view shot".split())


def subject(words: Sequence[str]) -> str:
    """A guess at the noun that a sentence is about: the end of its first run of content words."""
    stops = stop_words() | _FRAME
    start = next((at for at, word in enumerate(words) if word not in stops), len(words))
    run = list(takewhile(lambda word: word not in stops or word == "and", words[start:]))
    verbs = ("stands", "sits", "lies", "rests", "holds", "wears", "rides", "walks", "parked")
    run = run[:1] + list(
        takewhile(lambda word: not word.endswith("ing") and word not in verbs, run[1:])
    )
    return run[-1] if run else ""


class Cohesion:
    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._sentences = sentences
        self._subjects = [subject(sentence.words) for sentence in sentences]
        self._needs: list[frozenset[str] | None] = []  # nouns, one of which must come before
        self._by_subject: set[int] = set()
        topic = ""
        topics: list[str] = []  # what the text was about, just before each sentence
        for place, sentence in enumerate(sentences):
            words, topic = sentence.words, topic if sentence.position else ""
            topic = topic if sentence.whole is None else topics[sentence.whole]
            topics.append(topic)
            nouns = next((_GENDERED[word] for word in words if word in _GENDERED), None)
            leans = words[0] in _NEUTRAL or "them" in words[:4] or "it" in words[:4]
            if nouns and not nouns.intersection(words):
                self._needs.append(nouns)
            elif leans and not _SCENE.intersection(words):
                self._needs.append(frozenset([topic]) - {""})
                self._by_subject.add(place)
            else:
                self._needs.append(None)
                topic = self._subjects[place]

    def _anchor(self, place: int, chosen: Sequence[int]) -> int | None:
        nouns = self._needs[place] or frozenset()
        for other in chosen:
            named = (
                [self._subjects[other]]
                if place in self._by_subject
                else self._sentences[other].words
            )
            if self._needs[other] is None and nouns.intersection(named):
                return other
        return None

    def can_join(self, place: int, chosen: Sequence[int]) -> bool:
        return self._needs[place] is None or self._anchor(place, chosen) is not None

    def order(self, chosen: Sequence[int]) -> list[int]:
        """`chosen` starts with the opening sentence, and each could join those before it."""
        ranked = [
            *chosen[:1],
            *sorted(chosen[1:], key=lambda place: self._sentences[place].position),
        ]
        anchors = {place: self._anchor(place, ranked) for place in ranked}
        free = [place for place in ranked if anchors[place] is None]
        return [p for place in free for p in (place, *(q for q in ranked if anchors[q] == place))]
