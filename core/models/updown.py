"""The Up-Down captioner of Anderson et al.: an attention LSTM and a language LSTM.

Both cells are written as plain matrix products, so that whatever does not depend on the step
before can leave the time loop. `_advance` is the one recurrence behind `step` and `score`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence

from core.formats.text import model_words
from core.kernels.devices import cpu_has_bfloat16
from core.kernels.linear import (
    Layout,
    Product,
    Recurrent,
    batch_invariant,
    prepared,
    rounded_anywhere,
)
from core.models.base import Captioner
from core.models.collocations import Collocations
from core.models.features import Features
from core.models.space import SharedSpace
from core.models.vocabulary import END, UNKNOWN, Vocabulary
from core.support.errors import ParacapError

_PACE_STEP, _PACE_SIZE = 5, 40  # tokens that share a bias, and the number of biases
_PACE_GAIN = 500  # so few weights need a far higher rate than the rest


@dataclass(frozen=True)
class UpDownConfig:
    encoder: str
    feature_size: int
    vocabulary: Sequence[str]
    width: int = 512
    dropout: float = 0.5
    tied: bool = False
    centre: bool = False  # pass features through a SharedSpace
    bank_size: int = 0
    paced: bool = False  # the end token has a bias that depends on the position
    rounded: bool = False  # multiplies in half precision, where the device has that
    collocations: bool = False  # once frozen, it keeps to words that have shared a sentence


@dataclass(frozen=True)
class _Products:
    attention_gates: Product
    query: Product
    language_gates: Product
    match: Callable[[UpDownState, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class _Decoder:
    word_gates: Product  # from tokens (B,)
    cells: _Products
    output: Product


@dataclass
class UpDownState:
    photo_gates: Tensor  # (B, 4H)
    values: Tensor  # (B, K, H)
    keys: Tensor  # (B, K, H): 2·key for `score`, exp(−2·key) for `step`
    padding: Tensor  # (B, K): 0, or -inf where a photo has fewer regions
    memory: tuple[Tensor, ...]  # h and c of the attention cell, then of the language cell: (B, H)
    decoder: _Decoder | None = None
    position: int = 0
    scratch: Tensor | None = None  # like `keys`; spares decoding a large allocation at each step
    costs: Tensor | None = None  # (B, V), from `Collocations`

    def take(self, rows: Tensor | slice) -> UpDownState:
        photo = (self.photo_gates[rows], self.values[rows], self.keys[rows], self.padding[rows])
        memory = tuple(part[rows] for part in self.memory)
        costs = None if self.costs is None else self.costs[rows]
        return UpDownState(*photo, memory, self.decoder, self.position, costs=costs)


def _lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    valves, fresh = gates.split([3 * cell.shape[1], cell.shape[1]], dim=1)
    write, keep, show = valves.sigmoid().chunk(3, dim=1)
    cell = torch.addcmul(keep * cell, write, fresh.tanh())
    return show * cell.tanh(), cell


def _match(state: UpDownState, query: Tensor, relevance: Tensor) -> Tensor:
    """relevance · σ(2·key + 2·query): (B, K), from a query (B, 1, H) and the weights (H,)."""
    return torch.add(state.keys, query, alpha=2).sigmoid_() @ relevance


def _exp(x: Tensor) -> Tensor:
    return x.clamp(-80, 80).exp_()  # neither 0 nor inf, which would give NaN


def _match_without_gradient(state: UpDownState, query: Tensor, relevance: Tensor) -> Tensor:
    """σ(a + b) = exp(b) / (exp(b) + exp(−a)), so the keys need their exponential only once."""
    if state.scratch is None:
        state.scratch = torch.empty_like(state.keys)
    raised = _exp(2 * query.detach())
    shares = torch.add(state.keys, raised, out=state.scratch).reciprocal_()
    return torch.bmm(raised * relevance.detach(), shares.mT)[:, 0]


class UpDown(Captioner):
    kind = "updown"
    first = end = END
    config: UpDownConfig
    banned: Tensor  # (V,): 0, or -inf for the unknown word

    def __init__(self, config: UpDownConfig) -> None:
        super().__init__(config)
        self.vocabulary = Vocabulary(config.vocabulary)
        width, size = config.width, len(config.vocabulary)
        self.space = SharedSpace(config.feature_size, config.bank_size) if config.centre else None
        self.dropout = nn.Dropout(config.dropout)
        self.overall = nn.Linear(config.feature_size, width)
        self.region = nn.Linear(config.feature_size, width)
        self.key = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.relevance = nn.Parameter(torch.randn(width) / width**0.5)
        self.embedding = nn.Parameter(torch.randn(size, width) / width**0.5)
        self.word_gates = nn.Linear(width, 4 * width, bias=False)
        self.photo_gates = nn.Linear(width, 4 * width)
        self.attention_gates = nn.Linear(2 * width, 4 * width, bias=False)
        self.language_gates = nn.Linear(3 * width, 4 * width)
        self.readout = None if config.tied else nn.Parameter(torch.randn(size, width) / width**0.5)
        self.word_bias = nn.Parameter(torch.zeros(size))
        self.register_buffer("banned", torch.zeros(size), persistent=False)
        self.banned[UNKNOWN] = -torch.inf
        self._frozen: _Decoder | None = None
        if config.paced:
            self.add_pace()
        if config.collocations:
            self.add_collocations()

    def add_collocations(self) -> None:
        self.config = replace(self.config, collocations=True)
        stops = [END, *(t for t, word in enumerate(self.config.vocabulary) if word in ".!?")]
        self.collocations = Collocations(len(self.embedding), stops).to(self.device)

    def add_pace(self) -> None:
        """Let the model learn when to end. An LSTM counts badly, and CIDEr-D demands it."""
        self.config = replace(self.config, paced=True)
        self.pace = nn.Parameter(torch.zeros(_PACE_SIZE, device=self.device))

    def _paced(self, scores: Tensor, positions: Tensor | int) -> Tensor:
        """Scores (N, V), changed in place, at positions (N,) or all at one position."""
        if self.config.paced:
            places, last = positions // _PACE_STEP, _PACE_SIZE - 1
            places = min(places, last) if isinstance(places, int) else places.clamp(max=last)
            scores[:, END].add_(self.pace[places], alpha=_PACE_GAIN)
        return scores

    @property
    def trains_in_bfloat16(self) -> bool:
        return super().trains_in_bfloat16 or (self.config.rounded and cpu_has_bfloat16(self.device))

    @property
    def is_batch_invariant(self) -> bool:
        return super().is_batch_invariant and not self.config.rounded

    @property
    def lexicon(self) -> Sequence[str]:
        return self.config.vocabulary

    def tokenize(self, text: str) -> list[int]:
        return self.vocabulary.encode(model_words(text))

    def opening(self, text: str) -> list[int]:
        tokens = self.tokenize(text)
        return tokens if text.rstrip("\"'”’)").endswith((".", "!", "?")) else tokens[:-1]

    @cached_property
    def spellings(self) -> Sequence[str]:
        return ("", *self.pieces(range(END + 1, len(self.vocabulary.words))))

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        return [" " + self.vocabulary.words[token] for token in tokens]

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(
            nn.functional.embedding(tokens, self.embedding) * self.config.width**0.5
        )

    def _output(self) -> tuple[Tensor, Tensor]:
        weight = self.embedding if self.readout is None else self.readout
        return weight, self.word_bias + self.banned

    def _read(self, features: Sequence[Features]) -> UpDownState:
        self.check(features)
        if sizes := {len(item.overall) for item in features} - {self.config.feature_size}:
            raise ParacapError(f"features are {sizes.pop()} wide, not {self.config.feature_size}")
        # A text has one region: itself.
        regions = [item.overall[None] if item.is_text else item.regions for item in features]
        whole = torch.stack([item.overall.float() for item in features]).to(self.device)  # (B, D)
        parts = pad_sequence([r.float() for r in regions], True).to(self.device)  # (B, K, D)
        if self.space is not None:
            is_text = torch.tensor([item.is_text for item in features], device=self.device)
            vectors = self.space(torch.cat([whole[:, None], parts], dim=1), is_text)
            whole, parts = vectors[:, 0], vectors[:, 1:].contiguous()
        padding = pad_sequence([torch.zeros(len(r)) for r in regions], True, -torch.inf)
        overall = self.dropout(self.overall(whole).relu())
        values = self.dropout(self.region(parts).relu_())
        memory = (torch.zeros_like(overall),) * 4
        return UpDownState(
            self.photo_gates(overall), values, 2 * self.key(values), padding.to(self.device), memory
        )

    def _advance(self, state: UpDownState, cells: _Products, known: Tensor | float) -> Tensor:
        """Move the memory on by one word, and return the attention (B, K)."""
        h_attention, c_attention, h_language, c_language = state.memory
        gates = cells.attention_gates(torch.cat([h_language, h_attention], dim=1)) + known
        h_attention, c_attention = _lstm(gates, c_attention)
        # tanh x = 2σ(2x) − 1, and softmax ignores the constant; σ is three times as fast.
        match = cells.match(state, cells.query(h_attention)[:, None], self.relevance)
        attention = torch.add(state.padding, match, alpha=2).softmax(dim=1)
        attended = torch.bmm(attention[:, None], state.values)[:, 0]
        gates = cells.language_gates(torch.cat([attended, h_attention, h_language], dim=1))
        state.memory = (h_attention, c_attention, *_lstm(gates, c_language))
        return attention

    def _decoder(self, word_gates: Product, layout: Layout) -> _Decoder:
        layers = (self.attention_gates, self.query, self.language_gates)
        attention, query, language = (layout(layer.weight, layer.bias) for layer in layers)
        cells = _Products(attention, query, language, _match_without_gradient)
        return _Decoder(word_gates, cells, layout(*self._output()))

    def freeze(self) -> Self:
        super().freeze()
        table = self.word_gates(self._embed(torch.arange(len(self.embedding), device=self.device)))
        layout = rounded_anywhere if self.config.rounded else batch_invariant
        self._frozen = self._decoder(lambda tokens: table.index_select(0, tokens), layout)
        return self

    def start(self, features: Sequence[Features]) -> UpDownState:
        state = self._read(features)
        state.keys = _exp(-state.keys.detach())
        state.decoder = self._frozen or self._decoder(
            lambda tokens: self.word_gates(self._embed(tokens)), prepared
        )
        return state

    def step(self, state: UpDownState, tokens: Tensor) -> tuple[Tensor, Tensor]:
        assert state.decoder is not None
        known = state.decoder.word_gates(tokens) + state.photo_gates
        attention = self._advance(state, state.decoder.cells, known)
        scores = self._paced(state.decoder.output(state.memory[2]), state.position)
        state.position += 1
        if self._frozen and self.config.collocations:
            state.costs = self.collocations.after(state.costs, tokens)
            scores = self.collocations.applied(scores, state.costs)
        return scores, attention

    def score(self, features: Sequence[Features], sequences: Sequence[Sequence[int]]) -> Tensor:
        # Longest first and step after step, so that finished rows drop off the batch's end.
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        places = torch.arange(int(lengths.sum())).split(lengths.tolist())
        packed = pack_sequence(list(places), enforce_sorted=False)
        assert packed.sorted_indices is not None
        sizes, order = packed.batch_sizes.tolist(), packed.data.to(self.device)
        inputs = torch.tensor([t for s in sequences for t in (END, *s[:-1])], device=self.device)

        state = self._read([features[row] for row in packed.sorted_indices.tolist()])
        rows = torch.cat([torch.arange(size) for size in sizes]).to(self.device)
        known = self.word_gates(self._embed(inputs[order])) + state.photo_gates.index_select(
            0, rows
        )
        query, language = (
            Recurrent(layer.weight, layer.bias.expand(len(order), -1), sizes)
            for layer in (self.query, self.language_gates)
        )
        attention = Recurrent(self.attention_gates.weight, known, sizes)
        cells = _Products(attention, query, language, _match)
        outputs = []
        for size in sizes:
            if size < len(state.padding):
                state = state.take(slice(size))
            self._advance(state, cells, 0.0)
            outputs.append(state.memory[2])
        hidden = torch.cat(outputs).index_select(0, order.argsort())
        positions = torch.cat([torch.arange(length) for length in lengths.tolist()])
        return self._paced(nn.functional.linear(self.dropout(hidden), *self._output()), positions)
