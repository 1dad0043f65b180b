"""Sentences as trees of tokens, in which each token sees only its ancestors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from core.models.features import Features

_TREE = 96  # tokens that are read together


class Tree:
    def __init__(self, ending: Sequence[int]) -> None:
        self._ending = ending
        self._nodes: dict[tuple[int, int], int] = {}  # by parent and token; the root is -1
        self.paths: dict[int, list[int]] = {}  # by sentence: its own nodes, then its ending's last

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, sentence: int, tokens: Sequence[int]) -> None:
        def child(parent: int, token: int) -> int:
            return self._nodes.setdefault((parent, token), len(self._nodes))

        path = list(accumulate([*tokens, *self._ending], child, initial=-1))[1:]
        self.paths[sentence] = [*path[: len(tokens)], path[-1]]

    @property
    def tokens(self) -> Tensor:
        """(N,), parents first."""
        return torch.tensor([token for _, token in self._nodes])

    @property
    def kept(self) -> list[int]:
        """The nodes that lie on `paths`."""
        return sorted({node for path in self.paths.values() for node in path})

    def ancestry(self) -> Tensor:
        """(N, N): whether the column is the row or one of its ancestors."""
        seen = np.eye(len(self), dtype=bool)
        for (parent, _), node in self._nodes.items():
            if parent >= 0:
                seen[node] |= seen[parent]
        return torch.from_numpy(seen)


@dataclass(frozen=True)
class Forest:
    photo: Features
    trees: Sequence[Tree]


def grow(sequences: Sequence[Sequence[int]], ending: Sequence[int]) -> Iterator[Tree]:
    """Sequences that start alike share a tree."""
    tree = Tree(ending)
    for place in sorted(range(len(sequences)), key=lambda place: list(sequences[place])):
        if len(tree) >= _TREE:
            yield tree
            tree = Tree(ending)
        tree.add(place, sequences[place])
    yield tree
