"""What the discriminator is told about words besides their vectors: spelling, endings and echoes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache, lru_cache

from core.formats.text import is_word, model_words, stop_words

QUOTED = "quotedtext"  # stands for what a sign says, which need not be English
NAME = "propername"  # stands for a capitalised word that no dictionary has
CUES = 9

_QUOTE = re.compile(r"""["“][^"“”]*["”]|(?<!\w)['‘][^‘’]+?['’](?!\w)""")
# Everyday words that the dictionary lacks.
_NEWER = """app atm cafe crouton dvd earbud emoji hoodie lcd multi ok pc selfie spoked suv texting
tv usb vlog webcam wifi""".split()
_TAILS = frozenset("bag bed box car lit man mat pad pot tie top way".split())
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z][A-Za-z]+")


@cache
def _dictionary() -> frozenset[str]:
    from spellchecker import SpellChecker

    newer = (word + ending for word in _NEWER for ending in ("", "s"))
    return frozenset([*SpellChecker("en").word_frequency.keys(), *newer, QUOTED, NAME])


@lru_cache(maxsize=2**16)
def in_dictionary(word: str) -> bool:
    """Also numbers, British spellings, and compounds such as "sky-blue" and "kitesurfer"."""
    listed = _dictionary()

    def real(part: str) -> bool:
        spellings = {part, part.replace("our", "or"), re.sub(r"re(s?)$", r"er\1", part)}
        splits = ((part[:cut], part[cut:]) for cut in range(4, len(part) - 2))
        return not listed.isdisjoint(spellings) or any(
            head in listed and (tail.rstrip("s") in _TAILS or (len(tail) > 3 and tail in listed))
            for head, tail in splits
        )

    bare = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    parts = re.findall(r"(?<!')\b[^\W\d_]{2,}", bare.removesuffix("n't"))
    return any(map(str.isdigit, word)) or all(map(real, parts))


def masked_words(sentence: str) -> list[str]:
    """As `model_words`, with one stand-in for each quotation and each unusual name."""
    text = re.sub(r"[;:—–]| - ", " , ", _QUOTE.sub(f" {QUOTED} ", sentence).replace("&", " and "))
    text = _CAPITALISED.sub(lambda w: w[0] if in_dictionary(w[0].lower()) else NAME, text)
    return model_words(text)


def cues(words: Sequence[str], real: Container[str]) -> list[tuple[bool, ...]]:
    """`CUES` facts about each word."""
    stems = [word.removesuffix("s") for word in words]
    pairs = list(zip(["", *stems], stems, strict=False))
    rows: list[tuple[bool, ...]] = []
    for place, (word, stem) in enumerate(zip(words, stems, strict=True)):
        content = is_word(word) and word not in stop_words()
        rows.append(
            (
                word not in real,
                content and stem in stems[:place],
                content and stem in stems[max(place - 3, 0) : place],
                pairs[place] in pairs[:place],
                word != stem and not word.endswith(("ss", "us", "is")),
                word.endswith("ing"),
                word.endswith("ed"),
                word.endswith("ly"),
                word[0] in "aeiou",
            )
        )
    return rows
