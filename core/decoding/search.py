"""One search loop for every captioner and chooser. Rows that have ended leave the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from core.data.features import Features
from core.decoding.choosers import Chooser
from core.decoding.penalty import penalise
from core.models.base import Captioner


@dataclass(frozen=True)
class Filters:
    """What stands between the model's scores and the chooser."""

    alpha: float = 0.0
    temperature: float = 1.0
    min_tokens: int = 0
    max_tokens: int = 175


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]  # with the end token, unless it was cut at `max_tokens`
    log_prob: float  # under the filters
    # Only when traced:
    attention: Tensor | None = field(default=None, compare=False)  # (T, K)
    displaced: tuple[int, ...] = ()  # the model's favourite where the penalty unseated it, or -1
    margins: tuple[
        float, ...
    ] = ()  # that favourite's lead over the written token, before the penalty


def _trace(
    raw: Tensor, scores: Tensor, tokens: Tensor, attention: Tensor | None
) -> dict[str, Tensor]:
    top, favourite = raw.max(dim=1)
    unseated = (favourite != scores.max(dim=1).indices) & (favourite != tokens)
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


def _survivors(done: Tensor) -> Tensor:
    """The unfinished rows, with the last ones moved into the gaps so that most stay in place."""
    alive = (~done).nonzero()[:, 0]
    rows = torch.arange(len(alive), device=done.device)
    rows[done[: len(alive)]] = alive[alive >= len(alive)]
    return rows


@torch.no_grad()
def search(
    model: Captioner,
    features: Sequence[Features],
    chooser: Chooser,
    filters: Filters,
    copies: int = 1,
    trace: bool = False,
    on_step: Callable[[list[int]], None] | None = None,
) -> list[Hypothesis]:
    """Write `copies` paragraphs for each photo, photo by photo.

    Of a paragraph's beams, the one with the best log-probability per token wins. `on_step` hears
    the first unfinished row's tokens.
    """
    owners = torch.arange(len(features) * copies, device=model.device)
    state = model.start(features)
    if copies > 1:
        state = state.take(owners // copies)
    tokens = torch.full_like(owners, model.first)
    totals = torch.zeros(len(owners), device=model.device)
    record = {"tokens": owners.new_empty(len(owners), 0)}  # each (B, T, ...)
    ended: list[list[Hypothesis]] = [[] for _ in owners]

    for step in range(filters.max_tokens):
        raw, attention = model.step(state, tokens)
        if step < filters.min_tokens:
            raw = raw.index_fill(1, tokens.new_tensor([model.end]), -torch.inf)
        scores = penalise(raw, record["tokens"], filters.alpha)
        log_probs = (
            scores if filters.temperature == 1 else scores / filters.temperature
        ).log_softmax(1)
        parents, tokens = chooser(log_probs, totals, owners, step)
        rows = slice(None) if parents is None else parents
        owners, totals = (
            owners[rows],
            totals[rows] + log_probs[rows].gather(1, tokens[:, None])[:, 0],
        )

        news = {"tokens": tokens}
        if trace:
            news |= _trace(
                raw[rows], scores[rows], tokens, None if attention is None else attention[rows]
            )
        record = {
            name: torch.cat([record[name][rows], new[:, None]], dim=1) if step else new[:, None]
            for name, new in news.items()
        }
        if on_step:
            on_step(record["tokens"][0].tolist())

        done = (tokens == model.end) | (step + 1 == filters.max_tokens)
        for row in done.nonzero()[:, 0].tolist():
            ended[owners[row]].append(_hypothesis(record, row, float(totals[row])))
        if done.all():
            break
        if done.any() or parents is not None:
            going = _survivors(done)
            state = state.take(going if parents is None else parents[going])
            tokens, owners, totals = tokens[going], owners[going], totals[going]
            record = {name: values[going] for name, values in record.items()}
    return [max(beams, key=lambda beam: beam.log_prob / len(beam.tokens)) for beams in ended]
