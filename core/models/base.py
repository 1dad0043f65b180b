"""What checkpoints, search and training need of a model. They never ask which one they have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor, nn

from core.kernels.devices import has_bfloat16
from core.kernels.linear import has_half_kernels
from core.models.features import Features
from core.support.errors import ParacapError


class Model(nn.Module):
    """A model that is built from a JSON-ready dataclass, its `config`."""

    kind: ClassVar[str]
    config: Any

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.defaults: dict[str, dict[str, Any]] = {}  # settings for "all" methods, or for one
        self.seen: frozenset[str] = frozenset()  # fingerprints of what it was trained on
        self.history: list[dict[str, Any]] = []  # the validations of the run that made it

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def trains_in_bfloat16(self) -> bool:
        return has_bfloat16(self.device)

    def working(self) -> AbstractContextManager[object]:
        """Held around a loop that alternates between this model and small operations of torch."""
        return nullcontext()

    def own_weights(self) -> dict[str, Tensor]:
        """What a checkpoint holds: everything but a pretrained base."""
        return dict(self.state_dict())

    def load_own_weights(self, weights: Mapping[str, Tensor]) -> None:
        own = self.own_weights()
        for name in sorted(own.keys() | weights.keys()):
            if name not in own or name not in weights or own[name].shape != weights[name].shape:
                raise ValueError(f"the tensor {name} does not fit")
        self.load_state_dict(weights, strict=False)

    def freeze(self) -> Self:
        """Make ready for inference alone, without `score`; a model may rearrange its weights for speed."""
        return self.eval().requires_grad_(False)


class State(Protocol):
    """A decoder's memory, one row per paragraph. `step` advances it in place."""

    def take(self, rows: Tensor) -> Self:
        """The state of these rows, which may repeat. The old state is used up."""


class Captioner(Model, ABC):
    """`step` and `score` give one distribution: tokens that it may not write are -inf in both."""

    first: int  # the token that is fed to the first step
    end: int

    @property
    def encoder(self) -> str:
        return str(self.config.encoder)

    @property
    def is_batch_invariant(self) -> bool:
        """Whether, once frozen, a row's scores do not depend on the other rows of its photo."""
        return has_half_kernels(self.device)

    @property
    def lexicon(self) -> Sequence[str]:
        """All the words that it can write, if they are a closed list."""
        return ()

    def check(self, features: Sequence[Features]) -> None:
        if other := {item.encoder for item in features} - {self.encoder}:
            raise ParacapError(f"this model reads features of {self.encoder}, not of {other.pop()}")

    @abstractmethod
    def start(self, features: Sequence[Features]) -> State:
        """One row for each photo."""

    @abstractmethod
    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Tensor | None]:
        """From the last tokens (B,): the next one's scores (B, V), and attention (B, K) if any."""

    @abstractmethod
    def score(self, features: Sequence[Features], sequences: Sequence[Sequence[int]]) -> Tensor:
        """The scores (N, V) at every token of the sequences, laid end to end."""

    @abstractmethod
    def tokenize(self, text: str) -> list[int]:
        """Without the end token."""

    @abstractmethod
    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """Each token's text, with a leading space where it starts a word."""

    @property
    def spellings(self) -> Sequence[str]:
        """The piece of every token; empty for the end token."""
        raise NotImplementedError

    def opening(self, text: str) -> list[int]:
        """The tokens of a paragraph's first words, which may stop in the middle of a sentence."""
        return self.tokenize(text)

    def prompted(self, instruction: str) -> Self:
        """The same weights under another instruction, if it takes one."""
        return self

    def text(self, tokens: Sequence[int]) -> str:
        return "".join(self.pieces([token for token in tokens if token != self.end]))
