"""Compare: two or more systems beside the references."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from string import ascii_uppercase
from typing import Any

import streamlit as st

from core.evaluation.evaluate import as_predictions, evaluate_systems, seen_warning
from core.evaluation.sweep import caption_variants
from core.formats.pairing import pair
from core.formats.tables import Row
from core.pipeline import Caption
from core.settings import Settings
from core.sources.registry import abilities_of
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.studio import differences, report
from workbench.studio.differences import Comparison
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet, choose_photos, uploaded_table
from workbench.studio.widgets import linked, note, problem, scorer, system_controls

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


def _choose_system(index: int) -> System | None:
    letter = ascii_uppercase[index]
    prefix = f"{letter.lower()}_"
    with st.expander(f"System {letter}" + " (the baseline)" * (index == 0), expanded=index == 0):
        if (
            st.selectbox("From", ["A model", "A predictions file"], **linked(prefix + "from"))
            == "A model"
        ):
            model, settings = system_controls(prefix, **_STARTS[min(index, len(_STARTS) - 1)])
            alpha = f", α {settings.alpha:g}" * abilities_of(model).alpha
            name = f"{letter}: {model}, {settings.method}{alpha}"
            return System(name, context.revision(model), model, settings)
        upload = st.file_uploader(
            "Predictions: COCO results, JSON lines or CSV", key=prefix + "file"
        )
        if upload is None:
            return None
        table = uploaded_table(upload, "prediction", prefix)
        return System(f"{letter}: {upload.name}", (upload.file_id, table.own), rows=table.rows)


def _predictions(
    systems: list[System], photos: PhotoSet
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Those of the systems that are files, under the photos' ids, and warnings about the pairing."""
    files = {system.name: system.rows for system in systems if not system.model}
    stand_alone = len(files) == len(systems) and not photos.references
    pairing = pair(systems[0].rows if stand_alone else photos.rows, files)
    return {n: as_predictions(rows, n) for n, rows in pairing.systems.items()}, pairing.notes


def _compare(systems: list[System], photos: PhotoSet, progress: Progress) -> Comparison:
    (given, warnings), captions = _predictions(systems, photos), {}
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
    common = set.intersection(*map(set, captions.values()))
    if not common:
        raise ParacapError("the systems share no image; a file must name the chosen photos")
    evaluation = None
    if common & photos.references.keys():
        evaluation = evaluate_systems(captions, photos.references, scorer(), progress)
        common, warnings = common & photos.references.keys(), [*warnings, *evaluation.warnings]
    elif photos.references:
        warnings.append("No id of the references is one of these images'.")
    shared = {
        name: {image: own[image] for image in sorted(common)} for name, own in captions.items()
    }
    return Comparison(shared, evaluation, list(dict.fromkeys(warnings)), problems, cautions)


def page() -> None:
    side, body = st.columns([1, 3.4], gap="large")
    with side:
        photos = choose_photos()
        count = st.number_input("Systems", 2, 6, 3, **linked("systems"))
        systems = [system for index in range(count) if (system := _choose_system(index))]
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
                note("A system that comes from a file is left out until you upload the file.")
            key = (photos.key, *systems)
            if systems and (
                result := computed(
                    "compare", key, lambda progress: _compare(systems, photos, progress)
                )
            ):
                for message in result.problems:
                    problem(message)
                view(result, photos)
