"""What "the dog", "he" or "behind them" points back to, and an order in which that is clear."""

from __future__ import annotations

from collections.abc import Sequence

from core.selection.claims import Claims, Mention, claims_of
from core.selection.lexicon import (
    ANIMALS,
    CHILDREN,
    DESCRIPTORS,
    FEMALE,
    FIXTURES,
    GIVEN,
    KINDS,
    MALE,
    PEOPLE,
    ROLES,
    WORN,
)

_PERSONAL = frozenset(("he", "she", "his", "her"))
_RANKS = frozenset(("left", "right", "middle", "front", "nearer", "taller", "adult", "young"))
_LEANING = _PERSONAL | {"it", "its", "they", "their"}


def may_be(noun: str, named: str) -> bool:
    """Whether "the `noun`" can be what was called `named`. The surfer may be the man, but the
    woman may not, and nobody goes on from "a man" with "the person"."""
    if noun == named or named in KINDS.get(noun, ()):
        return True
    if not {noun, named} <= PEOPLE:
        return False
    if noun in ROLES:
        is_player = {noun, named} in ({"player", "batter"}, {"player", "pitcher"})
        return named not in ROLES or is_player or noun == "rider"
    if noun in CHILDREN and named in CHILDREN:
        return {noun, named} != {"boy", "girl"}
    return named in ROLES or (named == "person" and noun in ("man", "woman"))


def _named(mention: Mention, olds: Sequence[Claims]) -> list[Mention]:
    """The earlier mentions that it can stand for, those of its own noun first."""
    found = [one for old in olds for one in old.mentions if may_be(mention.noun, one.noun)]
    return sorted(found, key=lambda one: (one.noun != mention.noun) + 2 * (not one.is_new))


def referent(claims: Claims, olds: Sequence[Claims]) -> str:
    """What the sentence is about, by the noun that introduced it."""
    subject = claims.subject
    is_worn = subject and subject.word in WORN  # "a helmet covers his head"
    if pronouns := _PERSONAL.intersection(claims.tokens if is_worn else claims.tokens[:1]):
        people = [one.noun for old in olds for one in old.mentions if one.noun in PEOPLE]
        unlike = FEMALE if pronouns & MALE else MALE
        return next((noun for noun in people if noun not in unlike), "")
    if claims.tokens[0] in _LEANING:
        return olds[0].topic if olds else ""
    if olds and claims.is_about_another:
        return f"other {claims.topic}"
    named = _named(subject, olds) if subject and subject.is_known else []
    return named[0].noun if named else claims.topic


def loose_pronoun(claims: Claims) -> str:
    """ "It" or "them" as in "A pier runs behind it", where nothing in the sentence can be meant."""
    for at, word in enumerate(claims.tokens):
        own = [one for one in claims.mentions if one.word in claims.tokens[:at] and one.noun]
        is_prop = claims.verb == "have" or "with" in claims.tokens[:at]
        if word in ("it", "them") and at and own and not is_prop:
            return word
    return ""


def _is_known(mention: Mention, claims: Claims, olds: Sequence[Claims]) -> bool:
    earlier = claims.mentions[: claims.mentions.index(mention)]
    named = _named(mention, olds) + [one for one in earlier if may_be(mention.noun, one.noun)]
    if mention.is_other and not mention.is_known:
        is_size = mention.determiners & {"smaller", "larger"}
        is_crowd = mention.noun == "person" and any(old.nouns & PEOPLE for old in olds)
        return bool(named or is_size or is_crowd or earlier)
    if not named or mention.noun in GIVEN:
        is_part = mention.after == "of" or ("one" in mention.determiners and bool(earlier))
        is_given = mention.noun in GIVEN or (mention.noun in FIXTURES and bool(earlier))
        parts = {word for old in olds for one in old.mentions for word in one.modifiers}
        return is_given or is_part or mention.noun in parts - DESCRIPTORS  # "a street sign"
    if mention.noun in ("group", "herd", "food", "fruit") or mention.word in ("sheep", "deer"):
        return True
    are_many = any(one.is_plural or one.is_other for one in named)
    if mention.is_plural:
        return are_many or sum(one.is_new for one in named) > 1
    is_placed = mention.after in ("on", "in") and not earlier  # "the zebra on the left"
    is_ranked = any(word.endswith("est") or word in _RANKS for word in mention.modifiers)
    if mention.determiners != {"the"}:  # "one zebra", "the other zebra"
        return are_many
    return is_placed or is_ranked or not all(one.is_plural for one in named)


def _unknown_gender(new: Claims, olds: Sequence[Claims]) -> str:
    """A player who was "she" does not become "the man"."""
    said = {word for old in olds for word in (*old.tokens, *old.nouns)}
    brought = {one.noun for one in new.mentions if not (one.is_known or one.is_plural)}
    for own, other in ((MALE, FEMALE), (FEMALE, MALE)):
        used = [word for word in new.tokens if word in own]
        if used and not own & (said | brought) and other & said and not brought & PEOPLE:
            return used[0]
    return ""


def _unknown_pronoun(new: Claims, olds: Sequence[Claims]) -> str:
    if not new.topic and "one" in new.tokens[1:4]:
        return "one"  # "a black one"
    brought = [one for old in olds for one in old.mentions if not one.is_known]
    beings, subject = [one for one in brought if one.noun in PEOPLE | ANIMALS], olds[0].subject
    is_many = bool(subject and (subject.is_plural or subject.after == "and"))
    pronoun = "they" if new.tokens[0] in ("they", "their") else loose_pronoun(new)
    if pronoun == "it":
        return pronoun * (is_many or olds[0].topic in PEOPLE)
    return pronoun * (not (is_many or len(beings) > 1 or any(one.is_plural for one in beings)))


def stranger(text: str, chosen: Sequence[str]) -> str:
    """What the sentence takes as known, though no chosen sentence has named it; or ""."""
    if not chosen:
        return ""
    new, olds = claims_of(text), [claims_of(old) for old in chosen]
    for mention in new.mentions:
        is_claimed = mention.noun and (mention.is_known or mention.is_other)
        if is_claimed and not _is_known(mention, new, olds):
            return mention.word
    return _unknown_gender(new, olds) or _unknown_pronoun(new, olds)


def _depth(claims: Claims, olds: Sequence[Claims]) -> int:
    """From 0 for the main subject itself to 5 for the sky."""
    main = olds[0].topic
    if referent(claims, olds) == main:
        return 0
    if loose_pronoun(claims):
        return 1
    if claims.topic in ("sky", "cloud", "sun"):
        return 5
    if claims.stems & {"background", "distance", "distant", "horizon"}:
        return 4
    return 3 if "behind" in claims.tokens else 2


def in_reading_order(texts: Sequence[str]) -> list[int]:
    """The places of the texts: the opening, its subject, what is near, the background, the sky.

    A sentence follows the one that brought in its subject, and never comes before what it takes as
    known. One that starts with a pronoun stays behind its neighbour.
    """
    claims = [claims_of(text) for text in texts]
    topics = [
        referent(one, claims[:place] + claims[place + 1 :]) if place else one.topic
        for place, one in enumerate(claims)
    ]
    depths = [0]
    for one in claims[1:]:
        depths.append(depths[-1] if one.tokens[0] in _LEANING else _depth(one, claims))
    order, waiting = [0], list(range(1, len(texts)))
    while waiting:
        said, last = [texts[place] for place in order], order[-1]
        to_come = {claims[place].topic for place in waiting} & FIXTURES
        to_come = to_come.difference(*(claims[place].nouns for place in order))
        ranks = {
            place: (
                bool(stranger(texts[place], said)),
                any(one.is_known and one.noun in to_come for one in claims[place].mentions),
                place != last + 1 or claims[place].tokens[0] not in _LEANING,
                not topics[place] or topics[place] != topics[last],
                depths[place],
            )
            for place in waiting
        }
        order.append(min(waiting, key=ranks.__getitem__))
        waiting.remove(order[-1])
    return order
