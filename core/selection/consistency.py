"""Rules that keep a paragraph from restating or contradicting itself."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from core.selection.claims import Claims, claims_of
from core.selection.contest import quoted
from core.selection.lexicon import (
    COLOURS,
    FIXTURES,
    GIVEN,
    GROUNDS,
    LIGHT,
    MATERIALS,
    PEOPLE,
    PLACING,
    POSTURES,
    WORN,
    stem,
)
from core.selection.references import loose_pronoun, referent

MIN_NEWS = 0.5  # share of a sentence's telling words that must be new, its subject apart
MOST_ON_ONE = 3  # sentences with one subject, or with the word "background"


def _dressed(claims: Claims) -> set[str]:
    """The parts of a person that the sentence covers: "top", "legs", "head" and so on."""
    parts: set[str] = set()
    for one in claims.mentions:
        if one.noun and not (one.is_known and one.word == "top") and one.after != "of":
            parts |= WORN.get(one.word, frozenset())
        elif not one.noun and one.before in ("in", "wears", "wearing") and one.modifiers & COLOURS:
            parts.add("top")
    return parts


def _expanse(claims: Claims) -> str:
    """The ground, the floor or the background, if the sentence says what all of it is like."""
    if claims.topic in ("ground", "floor", "background"):
        return claims.topic
    filled = (one for one in claims.mentions if stem(one.before) in ("cover", "fill"))
    return next((one.noun for one in filled if one.noun in ("ground", "floor", "background")), "")


def _scene_clash(new: Claims, old: Claims) -> str:
    for noun in sorted(new.looks.keys() & old.looks.keys()):
        others = any(one.is_other for one in (*new.mentions, *old.mentions) if one.noun == noun)
        is_worn = any(one.word in WORN for one in new.mentions if one.noun == noun)
        for kind, name in ((COLOURS, "colour"), (MATERIALS, "material")):
            own, given = new.looks[noun] & kind, old.looks[noun] & kind
            if own and given and own != given and not (others or is_worn):
                return f"It gives another {name} than"
    for one in new.mentions[new.is_about_another :]:
        for said in old.mentions:
            if one.noun and one.noun == said.noun and one.is_new and one.word not in WORN:
                if one.count and said.count and one.count != said.count:
                    return "It gives another number than"
                is_renamed = one.noun in FIXTURES and one.word != said.word
                if (one.count and not is_renamed) or (one == new.subject and one.noun not in GIVEN):
                    return f"It brings in “{one.word}” again, after"
    if _expanse(new) and _expanse(new) == _expanse(old):
        return f"It describes the {_expanse(new)} again, after"
    places = [one for one in old.mentions if one.before in ("on", "in")]
    under = GROUNDS & {word for one in places for word in (one.noun, *one.modifiers)}
    if _expanse(new) == "ground" and under and GROUNDS & new.stems and not under & new.stems:
        return "It gives another ground than"
    cover = new.subject.word if new.subject and new.topic in GROUNDS else ""
    if _expanse(new) == "ground" and cover and {cover, cover + "y"} & set(old.tokens):
        return "It describes the ground again, after"
    if loose_pronoun(new) and loose_pronoun(old):
        return f"Its “{loose_pronoun(new)}” would be unclear beside"
    return ""


def _subject_clash(new: Claims, old: Claims, subject: str) -> str:
    """Of two sentences about one subject."""
    if subject in PEOPLE and _dressed(new) & _dressed(old):
        return "It dresses the same person again, after"
    if new.topic != old.topic and any(one.subject and one.subject.is_owned for one in (new, old)):
        return ""  # "its beak" is another subject than the bird
    if new.subject and old.subject and new.subject.is_plural != old.subject.is_plural:
        return ""  # one of them
    if "'s" in (*new.tokens[:4], *old.tokens[:4]):
        return ""
    if new.verb == old.verb or {new.verb, old.verb} <= POSTURES or subject in GIVEN:
        return "It has the same subject and says the same kind of thing as"
    return ""


def _is_painted(claims: Claims) -> bool:
    """Whether it starts like "The bench is bright pink" or "The plane is dark"."""
    shades = COLOURS | {"dark", "pale"}
    said = [one for one in claims.mentions[1:2] if not one.noun and one.before in ("is", "are")]
    return any(one.modifiers & shades for one in said)


def _respelt(new: Claims, old: Claims) -> set[str]:
    """The stems that `old` has too, spelt as one word or as two: "spacesuit" and "space suit"."""
    split = [pair for pair in pairwise(new.tokens) if stem("".join(pair)) in old.stems]
    joined = {stem("".join(pair)) for pair in pairwise(old.tokens)}
    return joined | {stem(word) for pair in split for word in pair}


def flaw(text: str) -> str:
    """What is wrong with the sentence in any paragraph, though it reads well."""
    claims = claims_of(text)
    subject, nouns = claims.subject, [one for one in claims.mentions if one.noun]
    for first, second in pairwise(nouns):
        is_twice = first.word == second.word and first.after == second.before == "and"
        if is_twice and (first.word in WORN or not first.modifiers) and not second.is_other:
            return f"It names “{first.word}” twice."
    for word, after in pairwise(claims.tokens):
        if word.isalpha() and after in (word, word + "s") and '"' not in claims.tokens:
            return f"It says “{word}” twice."
    if subject and len(nouns) > 1 and nouns[1].word == subject.word and subject.after != "and":
        is_apart = subject.is_other or nouns[1].is_other or nouns[1].modifiers or nouns[1].is_new
        if not is_apart:
            return f"It places “{subject.word}” beside itself."
    if claims.topic == "photo" and claims.verb == "be" and "black" not in claims.stems:
        return "It says nothing of what the photo shows."
    return ""


def conflict(text: str, chosen: Sequence[str]) -> str:
    """Why the sentence cannot follow the chosen ones, however many more are chosen."""
    new, olds = claims_of(text), [claims_of(old) for old in chosen]
    subject = referent(new, olds)
    subjects = [referent(old, olds[:place]) for place, old in enumerate(olds)]
    for said, old, about in zip(chosen, olds, subjects, strict=True):
        clash = _scene_clash(new, old)
        if not clash and _is_painted(new) and old.looks.get(subject, frozenset()) & COLOURS:
            clash = "It gives its subject's colour again, after"
        elif not clash and subject and subject == about:
            clash = _subject_clash(new, old, subject)
        elif not clash and new.subject and new.subject.is_new and {subject, about} <= PEOPLE:
            is_vague = new.verb in ("wear", "have") and not {subject, about} <= {"man", "woman"}
            clash = "It may or may not be about the person in" * is_vague
        if clash:
            return f"{clash} {quoted(said)}"
    if subject and subjects.count(subject) >= MOST_ON_ONE:
        return f"The paragraph has {MOST_ON_ONE} sentences on its subject already."
    if sum("background" in one.stems for one in (new, *olds)) >= MOST_ON_ONE:
        return "The paragraph speaks of the background twice already."
    known = {one.noun for one in new.mentions if one.is_known and one.noun not in GIVEN}
    things = (new.nouns & PLACING) - GIVEN  # "a tower", unlike "trees tower"
    telling = new.stems - (LIGHT - things) - known - ({new.topic} if new.topic in GIVEN else set())
    fresh = telling.difference(*(old.stems | _respelt(new, old) for old in olds))
    is_first = new.topic in GIVEN - LIGHT and not any(new.topic in old.stems for old in olds)
    is_first = is_first or new.is_about_another
    if olds and len(fresh) + is_first < max(MIN_NEWS * len(telling), 1):
        return f"Said already: {len(fresh)} of its {len(telling)} telling words are new."
    return ""
