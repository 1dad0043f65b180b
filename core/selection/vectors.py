"""Word vectors for WMD: MiniLM's by default, or a user's word2vec or GloVe file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from core.errors import ParacapError, first_line
from core.models import hub
from core.models.word_encoder import load_word_encoder

# The length of the default vectors, which gives the paper's thresholds their meaning: on the
# candidates of its Fig. 5, 2.25 keeps most sentences and 4.0 few.
SCALE = 2.0

WordVectors = Callable[[Sequence[str]], dict[str, NDArray[np.float32]]]  # leaves out unknown words


def default_vectors(device: torch.device) -> WordVectors:
    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        vectors = SCALE * load_word_encoder(hub.MINILM, device).encode(words)
        return dict(zip(words, vectors.numpy(), strict=True))

    return look_up


@lru_cache(maxsize=1)
def file_vectors(path: Path) -> WordVectors:
    """Binary word2vec if the name has .bin, else text, with or without the line of sizes."""
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_compressed

    try:
        with open_compressed(path.resolve(), "rb") as file:
            sizes = file.readline(200).split()
        has_sizes = len(sizes) == 2 and all(size.isdigit() for size in sizes)
        known = KeyedVectors.load_word2vec_format(
            str(path.resolve()),
            binary=".bin" in path.suffixes,
            no_header=not has_sizes,
            encoding="utf-8-sig",
        )
    except (OSError, ValueError, EOFError, TypeError, IndexError) as error:
        raise ParacapError(
            f"{path}: cannot be read as word2vec or GloVe vectors ({first_line(error)})"
        ) from error
    if not np.isfinite(known.vectors).all():
        raise ParacapError(f"{path}: holds numbers that are not finite")

    def look_up(words: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        return {
            word: known[form] for word in words for form in (word.title(), word) if form in known
        }

    return look_up
