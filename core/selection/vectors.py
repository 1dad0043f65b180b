"""Word vectors for WMD: MiniLM's by default, or a user's word2vec or GloVe file."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from core.models import hub
from core.models.word_encoder import load_word_encoder
from core.support.errors import ParacapError, ParacapWarning, first_line

# The length of the default vectors, which gives the paper's thresholds their meaning: on the
# candidates of its Fig. 5, 2.25 keeps most sentences and 4.0 few.
SCALE = 2.0

_WORD = re.compile(
    r"[ \t]*([^ \t\n]+(?: (?![-+]?(?:\.?\d|nan\s|inf\s))[^ \t\n]+)*)"
)  # up to a number

WordVectors = Callable[[Sequence[str]], dict[str, NDArray[np.float32]]]  # leaves out unknown words


def default_vectors(device: torch.device) -> WordVectors:
    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        vectors = SCALE * load_word_encoder(hub.MINILM, device).encode(words)
        return dict(zip(words, vectors.numpy(), strict=True))

    return look_up


def _text_vectors(lines: Iterable[str]) -> tuple[list[str], NDArray[np.float32]]:
    """NumPy reads the numbers. gensim's reader stops at GloVe's own words that hold spaces."""
    words: list[str] = []
    number = promised = size = 0

    def numbers() -> Iterator[str]:
        nonlocal number, promised, size
        for line in lines:
            number += 1
            if not size and (sizes := re.fullmatch(r"\s*(\d+)\s+(\d+)\s*", line)):
                promised, size = map(int, sizes.groups())
            elif word := _WORD.match(line):
                words.append(word[1])
                size = size or len(line[word.end() :].split())
                yield line[word.end() :].strip() or "none"
        if len(words) < max(promised, 1):
            ended = f"it ends after {len(words):,} of its {promised:,} words"
            raise EOFError(ended if promised else "it is empty")

    try:
        return words, np.loadtxt(numbers(), np.float32, comments=None, ndmin=2)
    except ValueError:
        raise ValueError(f"line {number} is not a word and {size or 'some'} numbers") from None


def _binary_vectors(path: Path) -> tuple[list[str], NDArray[np.float32]]:
    try:
        from gensim.models import KeyedVectors
    except ImportError:
        raise ValueError(
            "a binary file needs gensim, which has no wheel for this Python; use a text file"
        ) from None
    read = KeyedVectors.load_word2vec_format(str(path), binary=True)
    return read.index_to_key, read.vectors


@lru_cache(maxsize=1)
def file_vectors(path: Path) -> WordVectors:
    """Binary word2vec if the name has .bin, else text, with or without the line of sizes."""
    from smart_open import open as open_compressed

    try:
        if ".bin" in map(str.lower, path.suffixes):
            listed, vectors = _binary_vectors(path.resolve())
        else:
            with open_compressed(path.resolve(), encoding="utf-8-sig", errors="replace") as file:
                listed, vectors = _text_vectors(file)
    except (OSError, ValueError, EOFError, TypeError, IndexError) as error:
        raise ParacapError(
            f"{path}: cannot be read as word2vec or GloVe vectors ({first_line(error)})"
        ) from error
    if not np.isfinite(vectors).all():
        raise ParacapError(f"{path}: holds numbers that are not finite")
    rows = {word: row for row, word in reversed(list(enumerate(listed)))}  # the first one counts

    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        found = {
            word: vectors[rows[form]]
            for word in words
            for form in (word.title(), word)
            if form in rows
        }
        if 2 * len(found) < len(words):
            unknown = ", ".join([word for word in words if word not in found][:3])
            coverage = f"{path}: knows {len(found)} of the candidates' {len(words)} words"
            if not found:
                raise ParacapError(f"{coverage} ({unknown}), so it cannot measure their distances")
            warnings.warn(
                f"{coverage}; distances leave out the others ({unknown})",
                ParacapWarning,
                stacklevel=2,
            )
        return found

    return look_up
