"""Word vectors for WMD: MiniLM's by default, or a user's word2vec or GloVe file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from core.models import hub
from core.models.word_encoder import load_word_encoder
from core.support.errors import ParacapError, first_line

# The length of the default vectors, which gives the paper's thresholds their meaning: on the
# candidates of its Fig. 5, 2.25 keeps most sentences and 4.0 few.
SCALE = 2.0

WordVectors = Callable[[Sequence[str]], dict[str, NDArray[np.float32]]]  # leaves out unknown words


def default_vectors(device: torch.device) -> WordVectors:
    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        vectors = SCALE * load_word_encoder(hub.MINILM, device).encode(words)
        return dict(zip(words, vectors.numpy(), strict=True))

    return look_up


def _text_vectors(lines: Iterable[str]) -> dict[str, NDArray[np.float32]]:
    """gensim's reader stops at an empty line, and at GloVe's own words that hold spaces."""
    known: dict[str, NDArray[np.float32]] = {}
    size = promised = count = 0
    for number, line in enumerate(lines, start=1):
        cells = re.split(r"[ \t]+", line.strip(" \t\r\n"))
        if cells == [""]:
            continue
        if not size and len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            promised, size = map(int, cells)
            continue
        size, count = size or len(cells) - 1, count + 1
        word = cells[:-size]
        try:
            if not word or (word[1:] and re.fullmatch(r"-?\d*\.?\d+", word[-1])):
                raise ValueError
            known.setdefault(" ".join(word), np.array(cells[-size:], dtype=np.float32))
        except ValueError:
            raise ValueError(f"line {number} is not a word and {size or 'some'} numbers") from None
    if count < promised:
        raise ValueError(f"it ends after {count:,} of its {promised:,} words")
    if not known:
        raise ValueError("it is empty")
    return known


@lru_cache(maxsize=1)
def file_vectors(path: Path) -> WordVectors:
    """Binary word2vec if the name has .bin, else text, with or without the line of sizes."""
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_compressed

    try:
        if ".bin" in map(str.lower, path.suffixes):
            known = KeyedVectors.load_word2vec_format(str(path.resolve()), binary=True)
            rows = [known.vectors]
        else:
            with open_compressed(path.resolve(), encoding="utf-8-sig", errors="replace") as file:
                known = _text_vectors(file)
            rows = list(known.values())
    except (OSError, ValueError, EOFError, TypeError, IndexError) as error:
        raise ParacapError(
            f"{path}: cannot be read as word2vec or GloVe vectors ({first_line(error)})"
        ) from error
    if not all(np.isfinite(row).all() for row in rows):
        raise ParacapError(f"{path}: holds numbers that are not finite")

    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        return {
            word: known[form] for word in words for form in (word.title(), word) if form in known
        }

    return look_up
