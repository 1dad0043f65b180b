"""Compare: two or more systems beside the references."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

import streamlit as st

from core.evaluation.evaluate import as_predictions, evaluate_systems, seen_warning
from core.evaluation.sweep import caption_variants
from core.models.checkpoint import revision_of
from core.settings import Settings
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.studio import differences, report
from workbench.studio.differences import Comparison
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet, choose_photos, uploaded_rows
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
    predictions: dict[str, str] = field(default_factory=dict, compare=False)


def _choose_system(index: int) -> System | None:
    letter = ascii_uppercase[index]
    prefix = f"{letter.lower()}_"
    with st.expander(f"System {letter}" + " (the baseline)" * (index == 0), expanded=index == 0):
        if (
            st.selectbox("From", ["A model", "A predictions file"], **linked(prefix + "from"))
            == "A model"
        ):
            model, settings = system_controls(prefix, **_STARTS[min(index, len(_STARTS) - 1)])
            return System(
                f"{letter}: {model}, {settings.method}, α {settings.alpha:g}",
                revision_of(model),
                model,
                settings,
            )
        upload = st.file_uploader(
            "Predictions: COCO results, JSON lines or CSV", key=prefix + "file"
        )
        if upload is None:
            return None
        return System(
            f"{letter}: {upload.name}",
            upload.file_id,
            predictions=as_predictions(uploaded_rows(upload, "prediction"), upload.name),
        )


def _compare(systems: list[System], photos: PhotoSet, progress: Progress) -> Comparison:
    captions, warnings = {}, []
    subjects, problems = (
        photos.subjects(progress) if any(system.model for system in systems) else ([], [])
    )
    for system in systems:
        captions[system.name] = system.predictions
        if system.settings:
            pipeline = context.pipeline(system.model)
            [captions[system.name]] = caption_variants(
                pipeline, subjects, [system.settings], progress
            )
            warnings += seen_warning(system.model, pipeline.source.seen, photos.items)
    common = set.intersection(*map(set, captions.values()))
    if not common:
        raise ParacapError(
            "the systems share no image; a file's ids must be the chosen photos' names"
        )
    evaluation = None
    if common & photos.references.keys():
        evaluation = evaluate_systems(captions, photos.references, scorer(), progress)
        common, warnings = common & photos.references.keys(), [*warnings, *evaluation.warnings]
    elif photos.references:
        warnings.append("No id of the references is one of these images'.")
    shared = {
        name: {image: own[image] for image in sorted(common)} for name, own in captions.items()
    }
    return Comparison(shared, evaluation, list(dict.fromkeys(warnings)), problems)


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
