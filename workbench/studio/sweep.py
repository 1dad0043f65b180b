"""Explore's first view: one or two settings over a range, and the paragraphs behind each point."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import streamlit as st

from core.evaluation.scorer import NO_JAVA
from core.evaluation.sweep import caption_variants, scores_of
from core.models.checkpoint import revision_of
from core.settings import Settings
from core.support.progress import Progress, tracked
from workbench.context import context
from workbench.look import LABELS
from workbench.studio import figures
from workbench.studio.jobs import computed
from workbench.studio.photos import NO_REFERENCES, PhotoSet
from workbench.studio.widgets import (
    chart,
    download_csv,
    example,
    heading,
    linked,
    note,
    problem,
    scorer,
    settings_of,
    table,
)

VALUES: dict[str, tuple[float, ...]] = {
    "alpha": (0, 0.5, 1, 2, 4, 10),
    "threshold": (0.5, 1.5, 2, 2.25, 2.4, 2.5, 2.75, 3, 4),
    "mml": (1, 3, 6, 9, 12, 16, 20),
    "candidates": (1, 2, 5, 10, 20),
    "temperature": (0.3, 0.5, 0.7, 1, 1.2),
    "relatedness": (0, 0.5, 1, 2),
    "words": (30, 45, 55, 62, 70, 90),
}
_PAPERS = {"alpha": 2, "threshold": 2.25, "mml": 3, "candidates": 10, "temperature": 1}
_PLOTTED = ("METEOR", "CIDEr", "BLEU-4", "words_per_paragraph", "repeated_trigrams", "unique_words")
_NOTHING = "nothing"


@dataclass(frozen=True)
class Sweep:
    rows: list[dict[str, Any]]  # the swept settings and the figures, for each point
    labels: dict[str, str]  # of the figures
    captions: list[dict[str, str]]
    problems: list[str]


def _run(
    photos: PhotoSet, model: str, settings: Settings, names: list[str], progress: Progress
) -> Sweep:
    points = [
        dict(zip(names, values, strict=True))
        for values in product(*(VALUES[name] for name in names))
    ]
    pipeline = context.pipeline(model)
    subjects, problems = photos.subjects(progress)
    captions = caption_variants(
        pipeline, subjects, [settings.updated(point) for point in points], progress
    )
    scored = [
        scores_of(own, photos.references, scorer())
        for own in tracked(captions, "Scoring", progress)
    ]
    added = scored[0].labels(without=("coco", "diversity"))
    plotted = {name: LABELS.get(name, name) for name in _PLOTTED} | added
    summaries = [own.summary() for own in scored]
    labels = {k: v for k, v in plotted.items() if any(own.get(k) is not None for own in summaries)}
    rows = [
        point | {name: own[name] for name in labels}
        for point, own in zip(points, summaries, strict=True)
    ]
    return Sweep(rows, labels, captions, problems)


def view(photos: PhotoSet, model: str, settings: Settings) -> None:
    usable = settings_of(settings.method)
    left, right = st.columns(2)
    first = left.selectbox(
        "Sweep",
        usable,
        usable.index("threshold") if "threshold" in usable else 0,
        format_func=LABELS.__getitem__,
        **linked("x"),
    )
    others = [_NOTHING, *(name for name in usable if name != first)]
    second = right.selectbox(
        "Against, as a heat map",
        others,
        format_func=lambda name: LABELS.get(name, name),
        **linked("y"),
    )
    names = [first] if second == _NOTHING else [first, second]
    fixed = settings.updated({name: VALUES[name][0] for name in names})
    key = (photos.key, revision_of(model), fixed, *names)
    sweep = computed("sweep", key, lambda progress: _run(photos, model, fixed, names, progress))
    if sweep is None:
        return
    for message in sweep.problems:
        problem(message)
    note(
        "Click a point to read its paragraphs. "
        + (NO_REFERENCES if "CIDEr" not in sweep.rows[0] else "" if scorer().has_java else NO_JAVA)
    )
    _plots(sweep, names)

    labels = [", ".join(f"{name} {row[name]:g}" for name in names) for row in sweep.rows]
    nearest = min(
        range(len(labels)),
        key=lambda i: sum(abs(sweep.rows[i][n] - getattr(settings, n)) for n in names),
    )
    if (clicked := st.session_state.pop("clicked", None)) is not None:
        st.session_state["point"] = labels[clicked]
    point = st.selectbox("Paragraphs at", labels, nearest, **linked("point"))
    captions = sweep.captions[labels.index(point)]
    for name in list(captions)[:12]:
        reference = [("Reference", text) for text in photos.references.get(name, ())[:1]]
        example(name, photos.picture(name), [(point, captions[name]), *reference])
    download_csv(
        [{"image_id": name, "caption": text} for name, text in captions.items()], "paragraphs"
    )
    heading("The figures")
    table(sweep.rows, "sweep")


def _plots(sweep: Sweep, names: list[str]) -> None:
    xs, ys = VALUES[names[0]], VALUES[names[-1]]
    across = 3 if len(names) == 1 else 2
    columns = st.columns(across)
    for index, (metric, title) in enumerate(sweep.labels.items()):
        values = [row[metric] for row in sweep.rows]
        if len(names) == 1:
            figure = figures.lines(
                {title: (xs, values)}, title, LABELS[names[0]], _PAPERS.get(names[0])
            )
        else:
            ticks = [
                [f"{v:g}" + " (paper)" * (v == _PAPERS.get(name)) for v in VALUES[name]]
                for name in names
            ]
            cells = [values[row :: len(ys)] for row in range(len(ys))]
            figure = figures.heat_map(
                ticks[0], ticks[1], cells, title, LABELS[names[0]], LABELS[names[1]]
            )
        with columns[index % across]:
            points = chart(figure, name := "-".join([metric, *names]), clickable=True)
        # A chart keeps its last click, so only a changed one counts.
        if points and points != st.session_state.get(f"last-{name}"):
            x, y = points[0]["x"], points[0]["y"]
            st.session_state["clicked"] = xs.index(x) if len(names) == 1 else x * len(ys) + y
        st.session_state[f"last-{name}"] = points
