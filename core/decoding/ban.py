"""Banned words. The ban is on text and not on tokens, so no case or spelling in pieces escapes it.

A token is refused if the text would then hold a banned word or phrase as a whole, or end in one.
So banning "cat" also refuses "cat" + "walk", but not the single tokens "cats" or "category".
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from core.formats.text import sentences

_LETTER = r"[a-z0-9\u00c0-\u0dff\u1e00-\u1fff]"  # of the scripts that put spaces between words
_PARTIAL = "\ufffd"  # what a tokenizer makes of some of a character's bytes


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace(_PARTIAL, "")).casefold().replace("’", "'")
    return re.sub(r" (?=n't|'(?:s|re|ve|m|ll|d)\b)", "", re.sub(r"\s+", " ", text))


def _ends_word(text: str, at: int) -> bool:
    return not re.match(_LETTER, text[at : at + 1])


def _has_begun(text: str, start: str) -> bool:
    """Whether the text ends with these first letters of a word."""
    at = len(text) - len(start)
    return text.endswith(start) and (at == 0 or _ends_word(text, at - 1))


def holds_banned(text: str, words: Sequence[str]) -> bool:
    folded = _fold(text) if words else ""
    return any(
        re.search(rf"(?<!{_LETTER}){re.escape(_fold(word))}(?!{_LETTER})", folded) for word in words
    )


def without_banned(text: str, words: Sequence[str]) -> str:
    """The sentences that hold none of the words."""
    if not holds_banned(text, words):
        return text
    return " ".join(part for part in sentences(text) if not holds_banned(part, words))


@lru_cache(maxsize=4)
def _folded(spellings: tuple[str, ...]) -> tuple[list[str], list[int], list[int]]:
    """Each piece folded, the tokens that may carry a word on, and those that are part of a character."""
    return (
        [_fold(piece) for piece in spellings],
        [token for token, piece in enumerate(spellings) if re.match(rf"\w|{_PARTIAL}|$", piece)],
        [token for token, piece in enumerate(spellings) if _PARTIAL in piece],
    )


class Ban:
    """`spellings` holds every token's piece, and `decode` turns tokens into text."""

    def __init__(
        self, words: Sequence[str], spellings: Sequence[str], decode: Callable[[list[int]], str]
    ) -> None:
        self._words, self._decode = [_fold(word) for word in words], decode
        self._spellings = spellings
        pieces, self._joining, self._partial = _folded(tuple(spellings))
        self._reach = 2 * max((len(word.encode()) for word in self._words), default=0) + 2
        self._always: list[int] = []
        self._endings: defaultdict[str, list[int]] = defaultdict(list)  # by how a word has begun
        for word in self._words:
            rests = tuple(word[cut:] for cut in range(len(word)))
            for token, piece in enumerate(pieces):
                if word in piece and holds_banned("x" + piece, [word]):
                    self._always.append(token)
                if piece.startswith(rests):
                    for cut, rest in enumerate(rests):
                        if piece.startswith(rest) and _ends_word(piece, len(rest)):
                            self._endings[word[:cut]].append(token)

    def _completing(self, text: str) -> list[int]:
        return [
            t for start, tokens in self._endings.items() if _has_begun(text, start) for t in tokens
        ]

    def _refused(self, tail: list[int]) -> list[int]:
        text = _fold(self._decode(tail))
        refused = self._completing(text)
        if text.endswith(" "):  # two spaces are as one
            refused += [t for t in self._completing(text[:-1]) if self._spellings[t][0].isspace()]
        if any(not word[-1].isascii() and _has_begun(text, word[:-1]) for word in self._words):
            refused += [
                t for t in self._partial if holds_banned(self._decode([*tail, t]), self._words)
            ]
        return refused

    def __call__(self, scores: Tensor, history: Tensor, new_word: bool = False) -> Tensor:
        """Scores (B, V) of the token after `history` (B, T). `new_word` closes the last word."""
        if not (self._words or new_word):
            return scores
        always = self._always + self._joining if new_word else self._always
        scores = scores.index_fill(1, history.new_tensor(always), -torch.inf)
        for row, tail in enumerate(history[:, -self._reach :].tolist()):
            scores[row, history.new_tensor(self._refused(tail))] = -torch.inf
        return scores
