"""False twins of true sentences: one colour, count or object is changed by rule."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

# A word is replaced by another of its group. Words joined by "/" are too alike to replace each other.
_GROUPS = {
    "colour": [
        "white black red blue green yellow/gold brown/tan/beige gray/grey/silver orange pink purple"
    ],
    "count": ["two three four five six"],
    "object": [
        "man/boy woman/girl/lady",
        "men/boys women/girls",
        "dog cat horse cow sheep elephant giraffe zebra bear bird",
        "dogs cats horses cows elephants giraffes zebras bears birds",
        "car bus truck train boat airplane/plane motorcycle/bike/bicycle",
        "cars buses trucks trains boats planes motorcycles/bikes",
        "table/desk/counter chair bed couch/sofa bench toilet sink stove/oven",
        "pizza cake sandwich donut banana salad broccoli",
        "plate bowl cup/mug bottle vase box",
        "laptop/computer phone television/tv book clock lamp",
        "frisbee ball kite skateboard surfboard/snowboard racket bat umbrella",
        "shirt/jacket/sweater hat/cap/helmet dress tie backpack",
        "grass snow sand water",
        "trees/bushes buildings mountains/hills rocks",
        "tree building fence sign pole window/door",
    ],
}
_RIVALS = {
    word: (kind, [other for rival in group.split() if rival != alike for other in rival.split("/")])
    for kind, groups in _GROUPS.items()
    for group in groups
    for alike in group.split()
    for word in alike.split("/")
}
KINDS = tuple(_GROUPS)


@dataclass(frozen=True)
class Twin:
    true: str
    false: str
    kind: str


class TwinMaker:
    """Draws the false word as often as people use it, so that its rarity does not give it away."""

    def __init__(self, paragraphs: Iterable[str]) -> None:
        self._uses = Counter(
            word for text in paragraphs for word in re.findall(r"\w+", text.lower())
        )

    def twin(self, sentence: str, paragraph: str, rng: random.Random) -> Twin | None:
        """The false word is never one of the paragraph's, which would likely be in the photo."""
        said = set(re.findall(r"\w+", paragraph.lower()))
        choices: dict[str, list[tuple[re.Match[str], list[str]]]] = {}
        for match in re.finditer(r"\w+", sentence):
            kind, rivals = _RIVALS.get(match[0].lower(), ("", []))
            if rivals := [word for word in rivals if word not in said]:
                choices.setdefault(kind, []).append((match, rivals))
        if not choices:
            return None
        kind = rng.choice(sorted(choices))
        match, rivals = rng.choice(choices[kind])
        word = rng.choices(rivals, [1 + self._uses[rival] for rival in rivals])[0]
        before = re.sub(
            r"\b([Aa])n? $", r"\1n " if word[0] in "aeiou" else r"\1 ", sentence[: match.start()]
        )
        return Twin(
            sentence,
            before + (word.title() if match[0].istitle() else word) + sentence[match.end() :],
            kind,
        )
