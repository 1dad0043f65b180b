"""A word-level vocabulary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

END, UNKNOWN = 0, 1  # END also starts a sequence, and pads it


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._ids = {word: index for index, word in enumerate(words) if index > UNKNOWN}

    @classmethod
    def build(cls, texts: Iterable[Sequence[str]], min_count: int) -> Vocabulary:
        counts = Counter(word for text in texts for word in text)
        return cls(["<end>", "<unk>", *(w for w, n in counts.most_common() if n >= min_count)])

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]
