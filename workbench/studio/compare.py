"""Compare: two or more systems beside the references."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from string import ascii_lowercase
from typing import Any

import streamlit as st

from core.evaluation.evaluate import as_predictions, seen_warning
from core.evaluation.sweep import caption_variants
from core.formats.pairing import pair
from core.formats.tables import Row
from core.pipeline import Caption
from core.settings import Settings
from core.sources.registry import abilities_of
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.controls import sliders
from workbench.studio import differences, report
from workbench.studio.differences import Comparison
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet, choose_photos, uploaded_table
from workbench.studio.widgets import (
    choice,
    contained,
    keep,
    kept,
    note,
    problem,
    stored,
    system_controls,
    uploads,
)

_MODEL, _FILE = "A model", "A predictions file"
_STARTS: list[dict[str, Any]] = [
    {"method": "greedy", "alpha": 0.0},
    {"method": "greedy"},
    {"method": "select"},
]


@dataclass(frozen=True)
class System:
    name: str
    version: Hashable  # of the model or of the file
    model: str = ""
    settings: Settings | None = None
    rows: Sequence[Row] = field(default=(), compare=False)  # of a predictions file


def _prefix(index: int) -> str:
    return f"{ascii_lowercase[index]}_"


def _is_set_up(index: int) -> bool:
    names = "from", "model", "method", *(control.name for control in sliders())
    return any(stored(_prefix(index) + name) for name in names)


def _origin(index: int) -> str:
    """A system that nobody has set up follows the baseline in coming from a file."""
    if index and not _is_set_up(index):
        return _origin(0)
    return _FILE if stored(_prefix(index) + "from") == [_FILE] else _MODEL


def _choose_system(index: int) -> System | None:
    prefix, origin = _prefix(index), _origin(index)
    letter = prefix[0].upper()
    title = f"System {letter}" + " (the baseline)" * (index == 0)
    with st.expander(title, expanded=index == 0 or origin == _FILE):
        if choice("From", prefix + "from", [_MODEL, _FILE], origin) == _MODEL:
            with contained():
                model, settings = system_controls(prefix, **_STARTS[min(index, len(_STARTS) - 1)])
                alpha = f", α {settings.alpha:g}" * abilities_of(model).alpha
                name = f"{letter}: {model}, {settings.method}{alpha}"
                return System(name, context.revision(model), model, settings)
            return None
        given = uploads("Predictions: COCO results, JSON lines or CSV", prefix + "file")
        with contained():
            for upload in given:
                keep(**{prefix + "from": _FILE})  # it no longer follows the baseline
                table = uploaded_table(upload, "prediction", prefix)
                version = upload.file_id, table.own
                return System(f"{letter}: {upload.name}", version, rows=table.rows)
    return None


def _compare(systems: list[System], photos: PhotoSet, progress: Progress) -> Comparison:
    files = {system.name: system.rows for system in systems if not system.model}
    stand_alone = len(files) == len(systems) and not (photos.references or photos.are_seen)
    pairing = pair(systems[0].rows if stand_alone else photos.rows, files)
    given = {name: as_predictions(rows, name) for name, rows in pairing.systems.items()}
    warnings, captions = list(pairing.notes), {}
    subjects, problems = photos.subjects(progress) if len(given) < len(systems) else ([], [])
    cautions: dict[str, list[str]] = {}

    def hear(system: System, caption: Caption) -> None:
        own = cautions.setdefault(str(caption.image), [])
        own += [f"{system.name[0]}: {warning}" for warning in caption.warnings]

    for system in systems:
        if system.settings is None:
            captions[system.name] = given[system.name]
            continue
        pipeline = context.pipeline(system.model)
        [captions[system.name]] = caption_variants(
            pipeline, subjects, [system.settings], progress, partial(hear, system)
        )
        warnings += seen_warning(system.model, pipeline.source.seen, photos.items)
    if count := sum(map(bool, cautions.values())):
        warnings.append(f"{count} images have warnings; see them under Paragraphs.")
    if not set.intersection(*map(set, captions.values())):
        raise ParacapError("the systems share no image; a file must name the chosen photos")
    evaluation = photos.evaluate(captions, progress, pairing.references if files else None)
    warnings += evaluation.folded_warnings()
    return Comparison.of(captions, evaluation, photos.references, warnings, problems, cautions)


def page() -> None:
    side, body = st.columns([1, 3.4], gap="large")
    with side:
        usual = 2 if _FILE in (_origin(0), _origin(1)) and not _is_set_up(2) else 3
        place = st.container()
        count = kept(st.number_input, "Systems", "systems", usual, min_value=2, max_value=6)
        systems = [system for index in range(count) if (system := _choose_system(index))]
        with place:
            photos = choose_photos(_MODEL in map(_origin, range(count)))
    views = {
        "Scores": differences.scores,
        "Words": differences.vocabulary,
        "Paragraphs": differences.paragraphs,
    }
    *tabs, last = body.tabs(
        [*views, "Papers' tables"], on_change="rerun", key="view", bind="query-params"
    )
    if last.open:
        with last:
            report.view()
    for tab, view in zip(tabs, views.values(), strict=True):
        if not tab.open:
            continue
        with tab:
            if len(systems) < count:
                note(
                    "A system that comes from a file is left out until you upload one that can be read."
                )
            key = (photos.key, *systems)
            if systems and (
                result := computed(
                    "compare", key, lambda progress: _compare(systems, photos, progress)
                )
            ):
                for message in result.problems:
                    problem(message)
                view(result, photos)
