"""One search loop for every captioner and chooser. Rows that have ended leave the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import torch
from torch import Tensor

from core.decoding.ban import Ban
from core.decoding.choosers import Chooser
from core.decoding.penalty import penalise
from core.kernels.linear import best_columns
from core.models.base import Captioner
from core.models.features import Features
from core.support.errors import SettingError


@dataclass(frozen=True)
class Filters:
    """What stands between the model's scores and the chooser."""

    alpha: float = 0.0
    temperature: float = 1.0
    min_tokens: int = 0
    max_tokens: int = 175

    @property
    def lengths(self) -> tuple[int, int]:
        return self.min_tokens, self.max_tokens


@dataclass(frozen=True)
class Steering:
    """What all the paragraphs of a search obey. The lengths count only what follows the opening."""

    opening: tuple[int, ...] = ()
    ban: Ban | None = None

    def applied(self, scores: Tensor, history: Tensor) -> Tensor:
        """Scores (B, V) of the token after `history` (B, T), with -inf for what may not come."""
        if self.ban is None:
            return scores
        return self.ban(scores, history, new_word=0 < len(self.opening) == history.shape[1])


UNSTEERED = Steering()


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]  # with the end token, unless it was cut at `max_tokens`
    log_prob: float  # under the filters
    # Only when traced:
    attention: Tensor | None = field(default=None, compare=False)  # (T, K)
    displaced: tuple[int, ...] = ()  # the model's favourite where the penalty unseated it, or -1
    margins: tuple[float, ...] = ()  # its lead over the written token, before the penalty


def trace_step(
    raw: Tensor, scores: Tensor, tokens: Tensor, attention: Tensor | None
) -> dict[str, Tensor]:
    favourite = best_columns(raw)
    top = raw.gather(1, favourite[:, None])[:, 0]
    unseated = (favourite != best_columns(scores)) & (favourite != tokens)
    trace = {
        "displaced": torch.where(unseated, favourite, -1),
        "margins": (top - raw.gather(1, tokens[:, None])[:, 0]) * unseated,
    }
    return trace if attention is None else trace | {"attention": attention}


def _hypothesis(record: dict[str, Tensor], row: int, total: float) -> Hypothesis:
    lists = {
        name: tuple(values[row].tolist()) for name, values in record.items() if name != "attention"
    }
    attention = record["attention"][row].cpu().clone() if "attention" in record else None
    return Hypothesis(log_prob=total, attention=attention, **lists)


def _extended(record: dict[str, Tensor], news: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: torch.cat([record[name], new[:, None]], dim=1) if name in record else new[:, None]
        for name, new in news.items()
    }


def _survivors(done: Tensor) -> Tensor:
    """The unfinished rows, with the last ones moved into the gaps so that most stay in place."""
    alive = (~done).nonzero()[:, 0]
    rows = torch.arange(len(alive), device=done.device)
    rows[done[: len(alive)]] = alive[alive >= len(alive)]
    return rows


@torch.inference_mode()
def search(
    model: Captioner,
    features: Sequence[Features],
    chooser: Chooser,
    filters: Filters | Sequence[Filters],
    copies: int = 1,
    trace: bool = False,
    on_step: Callable[[list[int]], None] | None = None,
    steering: Steering = UNSTEERED,
) -> list[Hypothesis]:
    """Write `copies` paragraphs for each photo, photo by photo.

    The copies may each have their own filters, if those agree on the lengths. Of a paragraph's
    beams, the one with the best log-probability per token wins. `on_step` hears the first
    unfinished row's tokens.
    """
    each = [filters] * copies if isinstance(filters, Filters) else filters
    [(min_tokens, max_tokens)] = {own.lengths for own in each}
    is_penalised, is_tempered = any(f.alpha for f in each), any(f.temperature != 1 for f in each)
    dials = torch.tensor([[[f.alpha], [f.temperature]] for f in each], device=model.device).float()

    owners = torch.arange(len(features) * copies, device=model.device)
    state = model.start(features)
    tokens = owners.new_full((len(features),), model.first)
    record = {"tokens": owners.new_empty(len(features), 0)}  # each (B, T, ...)
    for token in steering.opening:
        raw, attention = model.step(state, tokens)
        tokens = torch.full_like(tokens, token)
        alike = torch.zeros_like(raw)  # nothing is displaced
        news = trace_step(alike, alike, tokens, attention) if trace else {}
        record = _extended(record, {"tokens": tokens} | news)
    if copies > 1:
        photos = owners // copies
        state, tokens = state.take(photos), tokens[photos]
        record = {name: values[photos] for name, values in record.items()}
    alphas, temperatures = dials[owners % copies].unbind(1)  # each (B, 1)
    totals = torch.zeros(len(owners), device=model.device)
    ended: list[list[Hypothesis]] = [[] for _ in owners]

    for step in range(max_tokens):
        raw, attention = model.step(state, tokens)
        raw = steering.applied(raw, record["tokens"])
        if step < min_tokens:
            raw = raw.index_fill(1, tokens.new_tensor([model.end]), -torch.inf)
        if steering.ban and raw.isneginf().all(dim=1).any():
            raise SettingError("the ban leaves this model no word to write")
        scores = penalise(raw, record["tokens"], alphas) if is_penalised else raw
        log_probs = (scores / temperatures if is_tempered else scores).log_softmax(1)
        parents, tokens = chooser(log_probs, totals, owners, step)
        if parents is not None:
            raw, scores, log_probs, owners, totals = (
                values[parents] for values in (raw, scores, log_probs, owners, totals)
            )
            attention = None if attention is None else attention[parents]
            record = {name: values[parents] for name, values in record.items()}
        totals = totals + log_probs.gather(1, tokens[:, None])[:, 0]

        news = {"tokens": tokens} | (trace_step(raw, scores, tokens, attention) if trace else {})
        record = _extended(record, news)
        if on_step:
            on_step(record["tokens"][0].tolist())

        done = [token == model.end or step + 1 == max_tokens for token in tokens.tolist()]
        for row in compress(range(len(done)), done):
            ended[owners[row]].append(_hypothesis(record, row, float(totals[row])))
        if all(done):
            break
        if any(done) or parents is not None:
            going = _survivors(torch.tensor(done, device=model.device))
            state = state.take(going if parents is None else parents[going])
            tokens, owners, totals = tokens[going], owners[going], totals[going]
            alphas, temperatures = dials[owners % copies].unbind(1)
            record = {name: values[going] for name, values in record.items()}
    opened = len(steering.opening)
    return [max(beams, key=lambda b: b.log_prob / (len(b.tokens) - opened)) for beams in ended]
