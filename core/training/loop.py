"""The one training loop. Its whole state is the weights, the optimiser and the step's number."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from core.models.checkpoint import save_model
from core.support.errors import ParacapError
from core.support.storage import read_tensors, write_tensors
from core.training.objective import Objective, RunPosition
from core.training.runs import Run
from core.training.settings import LoopSettings
from core.training.workers import Workers

Listener = Callable[[dict[str, Any]], None]  # hears each record of the log

_POOL = 20  # batches that are sorted by length together
_REPORT_SECONDS = 2
_WARM_UP = 0.05


def plan_epoch(lengths: Sequence[int], batch_size: int, seed: int, epoch: int) -> list[list[int]]:
    """Every example once, in shuffled batches of like length."""
    random = np.random.default_rng([seed, epoch])
    order, planned = random.permutation(len(lengths)).tolist(), []
    for start in range(0, len(order), batch_size * _POOL):
        pool = sorted(order[start : start + batch_size * _POOL], key=lengths.__getitem__)
        planned += [pool[at : at + batch_size] for at in range(0, len(pool), batch_size)]
    return [planned[index] for index in random.permutation(len(planned))]


def make_optimiser(module: torch.nn.Module, settings: LoopSettings) -> torch.optim.AdamW:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=settings.learning_rate, fused=True)


class Trainer:
    def __init__(
        self,
        objective: Objective,
        settings: LoopSettings,
        run: Run,
        workers: Workers,
        listen: Listener,
    ) -> None:
        self.objective, self.settings, self.run, self.workers = objective, settings, run, workers
        self._listen = listen
        self._optimiser = make_optimiser(objective, settings)
        self._per_epoch = math.ceil(len(objective.lengths) / settings.batch_size)
        self._steps = self._per_epoch * settings.epochs
        self._step, self._best = 0, -math.inf
        if run.state_file.exists():
            self._restore()
        self._module = workers.wrap(objective)

    def train(self, interrupted: Callable[[], bool]) -> str:
        """Return "finished" or "stopped"."""
        if self.workers.leads:
            self.run.forget_after(self._step)
        self._record("started")
        first, began, reported = self._step, time.monotonic(), 0.0
        sums: dict[str, float] = defaultdict(float)
        batches: list[list[int]] = []
        while self._step < self._steps:
            epoch, index = divmod(self._step, self._per_epoch)
            if index == 0 or not batches:
                batches = plan_epoch(
                    self.objective.lengths, self.settings.batch_size, self.settings.seed, epoch
                )
            figures = self._update(batches[index], epoch)
            figures = self.workers.total(
                figures | {"stop": float(interrupted() or self.run.stop_file.exists())}
            )
            stop = figures.pop("stop") > 0
            for name, value in figures.items():
                sums[name] += value
            self._step += 1

            epoch_ends, spent = index + 1 == self._per_epoch, time.monotonic() - began
            if stop or epoch_ends or spent - reported > _REPORT_SECONDS:
                examples, reported = sums.pop("examples"), spent
                left = spent / (self._step - first) * (self._steps - self._step)
                self._record(
                    "step", seconds_left=round(left), **{k: v / examples for k, v in sums.items()}
                )
                sums.clear()
            if self.workers.leads and (
                stop or epoch_ends or self._step % self.settings.save_every == 0
            ):
                self._save(validate=epoch_ends)
            if stop:
                break
        outcome = "finished" if self._step >= self._steps else "stopped"
        self._record(outcome)
        return outcome

    def _rate(self) -> float:
        if self.settings.schedule == "constant":
            return self.settings.learning_rate
        rise = (self._step + 1) / (_WARM_UP * self._steps)
        fall = (1 - self._step / self._steps) / (1 - _WARM_UP)
        return self.settings.learning_rate * min(rise, fall, 1)

    def _update(self, batch: list[int], epoch: int) -> dict[str, float]:
        workers, settings = self.workers, self.settings
        torch.manual_seed(
            int(
                np.random.SeedSequence([settings.seed, self._step, workers.rank]).generate_state(1)[
                    0
                ]
            )
        )
        mine = batch[workers.rank :: workers.size]
        share = float(bool(mine))  # a process without examples still joins in, with no weight
        halved = self.objective.mixed_precision and self.objective.model.trains_in_bfloat16
        self.objective.train()
        with torch.autocast(workers.device.type, torch.bfloat16, enabled=halved):
            loss, figures = self._module(
                mine or batch[:1], RunPosition(settings.seed, epoch, self._step / self._steps)
            )
        self._optimiser.zero_grad()
        (loss * (share * workers.size / len(batch))).backward()
        norm = torch.nn.utils.clip_grad_norm_(self.objective.parameters(), settings.clip)
        if not (norm.isfinite() and loss.isfinite()):
            raise self._diverged()
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate()
        self._optimiser.step()
        figures = {"loss": loss.item(), **figures, "examples": len(mine)}
        return {name: share * value for name, value in figures.items()}

    def _diverged(self) -> ParacapError:
        return ParacapError(
            f"the loss or the weights are not finite at step {self._step + 1}; the last good "
            "checkpoint is kept, so --resume with a lower --learning-rate"
        )

    def _record(self, event: str, **fields: Any) -> None:
        if self.workers.leads:
            place = {
                "step": self._step,
                "steps": self._steps,
                "epoch": round(self._step / self._per_epoch, 3),
            }
            self._listen(self.run.record(event, **place, **fields))

    def _save(self, validate: bool) -> None:
        """The state goes last: after a kill in between, the replayed steps write the rest again."""
        model = self.objective.eval().model
        weights = model.own_weights()
        if not all(weight.half().isfinite().all() for weight in weights.values()):
            raise self._diverged()
        if validate:
            with torch.no_grad():
                result = self.objective.validate()
            if result is not None:
                self._record("validation", **result.figures)
                for sample in result.samples:
                    self._record("sample", **sample)
            validations = [entry for entry in self.run.log() if entry["event"] == "validation"]
            model.history = [
                {k: v for k, v in entry.items() if k not in ("event", "time")}
                for entry in validations
            ]
            # A small validation set often ties, or gives no figure: then the later epoch wins.
            merit = result.merit if result and not math.isnan(result.merit) else -math.inf
            if merit >= self._best:
                self._best = merit
                save_model(model, self.run.folder / "best")
        save_model(model, self.run.folder / "last")
        tensors = {f"model/{name}": weight for name, weight in weights.items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in moments.items()}
        write_tensors(self.run.state_file, "run", tensors, {"step": self._step, "best": self._best})

    def _restore(self) -> None:
        tensors, notes = read_tensors(self.run.state_file, "run")
        parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            owner, _, name = key.partition("/")
            parts[owner][name] = tensor
        self.objective.model.load_own_weights(parts.pop("model"))
        state = {int(index): moments for index, moments in parts.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        self._step, self._best = notes["step"], notes["best"]
