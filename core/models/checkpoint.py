"""A checkpoint is a folder: `config.json` and half-precision `model.safetensors`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from core.models import hub
from core.models.base import Model
from core.models.catalogue import CAPTIONERS, CONFIG, checked_defaults, find_model
from core.models.language import LanguageConfig, LanguageDiscriminator
from core.models.quantised import is_quantised
from core.models.relatedness import RelatednessConfig, RelatednessScorer
from core.models.truth import TruthCheck, TruthConfig
from core.models.updown import UpDown, UpDownConfig
from core.models.vlm import QuantisedVlm, Vlm, VlmConfig
from core.support.errors import ParacapError, first_line
from core.support.storage import (
    digest_of,
    read_document,
    read_tensors,
    write_document,
    write_tensors,
)

M = TypeVar("M", bound=Model)

WEIGHTS = "model.safetensors"
_KINDS: dict[str, tuple[type[Model], Any]] = {
    UpDown.kind: (UpDown, UpDownConfig),
    TruthCheck.kind: (TruthCheck, TruthConfig),
    Vlm.kind: (Vlm, VlmConfig),
    LanguageDiscriminator.kind: (LanguageDiscriminator, LanguageConfig),
    RelatednessScorer.kind: (RelatednessScorer, RelatednessConfig),
}


class Revision(NamedTuple):
    """A checkpoint as it is now: the key of caches, since a run's checkpoints change."""

    folder: Path
    written: tuple[int, ...]


def revision_of(name: str | Path, kinds: Sequence[str] = CAPTIONERS) -> Revision:
    folder = find_model(name, kinds).resolve()
    files = [folder / file for file in (CONFIG, WEIGHTS)]
    return Revision(folder, tuple(file.stat().st_mtime_ns for file in files if file.exists()))


@lru_cache(maxsize=64)
def weights_digest(revision: Revision) -> str:
    return digest_of((revision.folder / WEIGHTS).read_bytes())


def _vocabulary_digest(config: Any) -> str:
    return digest_of(json.dumps(list(getattr(config, "vocabulary", ()))).encode())


def _bases(config: Any) -> list[str]:
    """The pretrained models without which a checkpoint's weights are of no use."""
    named = [getattr(config, field, "") for field in ("base", "word_model")]
    return sorted({*named, getattr(config, "encoder", "").partition(":")[2]} - {""})


def save_model(model: Model, folder: Path) -> None:
    """The weights go first: a folder counts as a checkpoint once it has a config."""
    weights = {name: weight.half() for name, weight in model.own_weights().items()}
    notes = {
        "vocabulary": _vocabulary_digest(model.config),
        "seen": sorted(model.seen),
        "history": model.history,
        "bases": hub.revisions(_bases(model.config)),
    }
    write_tensors(folder / WEIGHTS, "checkpoint", weights, notes)
    config = {
        "kind": model.kind,
        "defaults": model.defaults,
        "model": dataclasses.asdict(model.config),
    }
    write_document(folder / CONFIG, "checkpoint", config)


def load_model(
    name: str | Path, expected: type[M], device: torch.device, frozen: bool = False
) -> M:
    """In eval mode, and trainable unless `frozen`."""
    folder = find_model(name)
    document = read_document(folder / CONFIG, "checkpoint")
    weights, notes = read_tensors(folder / WEIGHTS, "checkpoint")
    try:
        model_class, config_class = _KINDS[document["kind"]]
        if not issubclass(model_class, expected):
            raise ParacapError(
                f"{name}: a {model_class.kind} model, where a {expected.__name__} is needed"
            )
        config = config_class(**document["model"])
        if notes["vocabulary"] != _vocabulary_digest(config):
            raise ParacapError(
                f"{folder}: the vocabulary in {CONFIG} is not the one of these weights"
            )
        hub.expect_revisions(notes.get("bases", {}), str(name))
        is_rounded = frozen and isinstance(config, VlmConfig) and config.rounded
        in_8_bits = is_rounded and is_quantised(config.base, device)
        model: Any = (QuantisedVlm if in_8_bits else model_class)(config)
        model.load_own_weights(weights)
        model.defaults = checked_defaults(document, folder / CONFIG)
        model.seen = frozenset(notes["seen"])
        model.history = notes.get("history", [])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ParacapError(
            f"{folder}: {CONFIG} does not describe these weights ({first_line(error)})"
        ) from error
    model.to(device).eval()
    return model.freeze() if frozen else model
