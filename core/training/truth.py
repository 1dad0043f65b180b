"""Training the truth check. The frozen model reads each photo's sentences once, into the cache."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from core.datasets.dataset import Dataset
from core.evaluation.ranking import auc
from core.formats.labels import Label
from core.models import hub
from core.models.chat import check_family
from core.models.checkpoint import load_model
from core.models.reader import Reader, Reading
from core.models.truth import TruthCheck, TruthConfig
from core.support.errors import ParacapError, ParacapWarning
from core.support.progress import Progress, tracked
from core.support.storage import digest_of, read_tensors, write_tensors
from core.training.labelled import Labelled, labelled_drawings, labelled_photos, labels_by_item
from core.training.objective import Objective, RunPosition, Validation
from core.training.settings import TruthSettings

# Of the layers that a new check reads. Those near 0.6 tell most, and later ones add nothing.
DEPTHS = (0.5, 0.56, 0.625, 0.69)
_FIT_PHOTOS = 200  # enough for the states' means and spreads
_CALIBRATE_FROM = 200  # validation sentences; with fewer, the slope would be noise


@dataclass(frozen=True)
class Example:
    """One photo's sentences, in the order of its `Reading`."""

    path: Path
    labels: Sequence[Label]

    def reading(self) -> Reading:
        return Reading(**read_tensors(self.path, "reading")[0])

    @property
    def truths(self) -> Tensor:
        return torch.tensor([float(label.is_true) for label in self.labels])

    def marks(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Which tokens are wrong (S, T), and of which that is known."""
        wrong, known = torch.zeros(spans.shape[:2]), spans[..., 1] > spans[..., 0]
        for row, label in enumerate(self.labels):
            known[row] &= label.is_true or bool(label.wrong)
            for start, end in label.wrong_spans:
                wrong[row, (spans[row, :, 0] < end) & (spans[row, :, 1] > start)] = 1
        return wrong, known


def _labels(photo: Labelled, corrections: bool) -> list[Label]:
    more = [
        Label(label.correction, True) for label in photo.labels if corrections and label.correction
    ]
    found = {label.sentence: label for label in (*more, *photo.labels)}
    return [found[sentence] for sentence in sorted(found)]


def reading_path(dataset: Dataset, config: TruthConfig, key: str, sentences: Sequence[str]) -> Path:
    identity = [config.base, config.question, list(config.layers), key, list(sentences)]
    return dataset.folder / "readings" / f"{digest_of(json.dumps(identity).encode())}.safetensors"


def _examples(
    model: TruthCheck,
    dataset: Dataset,
    photos: Sequence[Labelled],
    corrections: bool,
    progress: Progress,
) -> list[Example]:
    examples, cache = [], dataset.cache(model.config.encoder)
    for photo in tracked(photos, "Reading sentences", progress):
        labels = _labels(photo, corrections)
        sentences = [label.sentence for label in labels]
        examples.append(Example(reading_path(dataset, model.config, photo.key, sentences), labels))
        with suppress(ParacapError):  # a file that is missing or damaged is made again
            examples[-1].reading()
            continue
        write_tensors(
            examples[-1].path, "reading", vars(model.reader.read(cache[photo.key], sentences))
        )
    return examples


def platt(logits: Tensor, truths: Tensor) -> Tensor:
    """The slope and offset (2,) under which the logits are likeliest."""
    fit = minimize(
        lambda p: float(cross_entropy(logits.double() * p[0] + p[1], truths.double())), [1, 0]
    )
    return torch.tensor(fit.x).float()


class Verification(Objective):
    """Binary cross-entropy on each sentence, and on each token as a denser signal."""

    model: TruthCheck

    def __init__(
        self, model: TruthCheck, train: Sequence[Example], held: Sequence[Example], words: float
    ) -> None:
        super().__init__()
        self.model, self._train, self._held, self._words = model, train, held, words
        self.lengths = [0] * len(train)
        self._size = sum(len(example.labels) for example in train) / len(train)

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        losses = []
        for example in (self._train[index] for index in examples):
            reading = example.reading()
            logits, wrong = self.model(reading)
            marks, known = (part.to(wrong.device) for part in example.marks(reading.spans))
            loss = cross_entropy(logits, example.truths.to(logits), reduction="sum")
            losses.append(
                loss + self._words * cross_entropy(wrong[known], marks[known], reduction="sum")
            )
        return torch.stack(losses).sum() / self._size, {}

    def validate(self) -> Validation | None:
        """Also calibrates the model, on these sentences, before it is saved."""
        truths = torch.cat([example.truths for example in self._held] or [torch.zeros(0)])
        if len(truths.unique()) < 2:
            return None
        logits = torch.cat([self.model(example.reading())[0].cpu() for example in self._held])
        if len(truths) >= _CALIBRATE_FROM:
            self.model.calibration.copy_(platt(logits, truths))
        sure = self.model.calibrated(logits.to(self.model.device)).cpu() > 0.8
        figures = {
            "AUC": auc(logits.tolist(), truths.bool().tolist()),
            "sure": 100 * float(sure.float().mean()),
        }
        if sure.any():
            figures["sure_true"] = 100 * float(truths[sure].mean())
        return Validation(figures["AUC"], figures)


def verification(
    settings: TruthSettings,
    dataset: Dataset,
    init: str | None,
    device: torch.device,
    progress: Progress,
) -> Verification:
    labels = labels_by_item(settings.labels, dataset)
    model = load_model(init, TruthCheck, device) if init else _new_check(settings).to(device)
    encoder = model.config.encoder
    train, held = (
        [i for i in dataset.photos(split) if i.id in labels] for split in ("train", "val")
    )
    held = held[: settings.validation_images]
    dataset.encode_photos([*train, *held], encoder, device, progress)
    drawn = labelled_drawings(settings.drawings, dataset, encoder, device, progress)
    examples = _examples(
        model, dataset, labelled_photos(train, labels) + drawn, settings.corrections, progress
    )
    checks = _examples(model, dataset, labelled_photos(held, labels), False, progress)
    if (count := sum(len(one.labels) for one in checks)) < _CALIBRATE_FROM:
        warnings.warn(
            f"the val split has {count} labelled sentences, and calibration needs {_CALIBRATE_FROM}; "
            "the check will rank sentences, but its probabilities may be off",
            ParacapWarning,
            stacklevel=2,
        )
    vars(model).pop("reader", None)  # all is read, and it holds much memory
    if not init:
        some = examples[:: max(len(examples) // _FIT_PHOTOS, 1)]
        spread, mean = torch.std_mean(
            torch.cat([one.reading().states[::4] for one in some]).float(), dim=0, correction=0
        )
        model.mean.copy_(mean)
        model.spread.copy_(spread.clamp(min=1e-2))
    return Verification(model, examples, checks, settings.words)


def _new_check(settings: TruthSettings) -> TruthCheck:
    check_family(settings.base)
    base = hub.load_config(settings.base)
    layers = sorted({max(round(depth * base.text_config.num_hidden_layers), 1) for depth in DEPTHS})
    size = Reader.size(base.text_config, layers)
    return TruthCheck(TruthConfig(settings.base, layers, size, settings.width, settings.dropout))
