"""One of our own captioners as a source, through our own search."""

from __future__ import annotations

import dataclasses
import json
import shutil
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

import torch

from core.datasets.subjects import Subject
from core.decoding.paragraph import Paragraph
from core.decoding.search import search
from core.kernels.devices import lock_for
from core.models import hub
from core.models.base import Captioner
from core.models.catalogue import CONFIG
from core.models.checkpoint import Revision, load_model, revision_of, weights_digest
from core.models.encoders import BOTTOM_UP, DEFAULT_ENCODER
from core.sources.base import DEFAULT_PROMPT, Listener, Source, Written
from core.sources.registry import abilities_of
from core.sources.request import Request, chooser_for, steering_for
from core.support.journal import Journal
from core.support.storage import digest_of, replacing

_ROWS = 48  # paragraphs that are written together when there are many photos
# What config.json can change without the weights ceasing to fit, and its usual values.
_USUAL = {
    "base": (hub.SMOLVLM,),
    "prompt": (DEFAULT_PROMPT,),
    "rounded": (False,),
    "encoder": (DEFAULT_ENCODER, BOTTOM_UP),
}


class CheckpointSource(Source):
    model: Captioner
    revision: Revision

    def __init__(self, revision: Revision, device: torch.device) -> None:
        model = load_model(revision.folder, Captioner, device, frozen=True)  # type: ignore[type-abstract]
        config, identity = dataclasses.asdict(model.config), weights_digest(revision)
        if own := {k: config[k] for k in _USUAL if k in config and config[k] not in _USUAL[k]}:
            identity += "+" + digest_of(json.dumps(own).encode())
        super().__init__(
            identity,
            revision,
            abilities_of(revision.folder),
            model.defaults,
            model,
            model.encoder,
            model.seen,
            model.lexicon,
            model.is_batch_invariant,
        )
        self._busy = lock_for(device)

    @staticmethod
    def locate(name: str, base_url: str | None) -> Revision:
        return revision_of(name)

    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        return self.write([subject], [request], on_text)[subject.digest, request]

    def write(
        self, subjects: Sequence[Subject], requests: Sequence[Request], on_text: Listener | None
    ) -> Written:
        first, start = requests[0], requests[0].start_with
        features = [subject.features(self.model.encoder) for subject in subjects]
        filters = [request.filters for request in requests for _ in request.seeds]
        chooser = chooser_for(requests, len(subjects), self.model.end)
        with self._busy, self.model.working():
            model = self.model.prompted(first.prompt) if first.prompt else self.model
            steering = steering_for(first, model.opening(start) if start else (), model)
            opened = len(steering.opening)
            on_step = (lambda ids: on_text(start + model.text(ids[opened:]))) if on_text else None
            written = search(
                model, features, chooser, filters, len(filters), True, on_step, steering
            )
            paragraphs = (Paragraph.of(model, own, start, opened) for own in written)
            return {
                (subject.digest, request): tuple(islice(paragraphs, request.count))
                for subject, request in product(subjects, requests)
            }

    def batch_size(self, request: Request) -> int:
        return min(max(_ROWS // (request.samples or request.beams or 1), 1), 16)

    def journal(self, folder: Path, request: Request) -> Journal:
        """Release 0.1 named journals by the weights alone. One counts if no edit came after it."""
        own = super().journal(folder, request)
        if own.path.exists() or "+" not in self.identity:
            return own
        former = Journal(folder, f"{weights_digest(self.revision)} {request.identity}").path
        edited = (self.revision.folder / CONFIG).stat().st_mtime_ns
        if former.exists() and edited <= former.stat().st_mtime_ns:
            with replacing(own.path) as scratch:
                shutil.copyfile(former, scratch)
        return super().journal(folder, request)
