"""Explore's first view: one or two settings over a range, and the paragraphs behind each point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import streamlit as st

from core.evaluation.scorer import NO_JAVA
from core.evaluation.sweep import caption_variants, scores_of
from core.pipeline import Caption
from core.settings import METHODS, Settings
from core.support.progress import Progress, tracked
from workbench.context import context
from workbench.controls import Control, changed, sliders
from workbench.studio import figures
from workbench.studio.differences import shown_figures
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
    table,
)

# Where even steps would miss what is interesting.
_VALUES: dict[str, tuple[float, ...]] = {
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
_SHOWN = 12  # photos

Axes = dict[Control, tuple[float, ...]]


@dataclass(frozen=True)
class Sweep:
    rows: list[dict[str, Any]]  # the swept settings and the figures, for each point
    labels: dict[str, str]  # of the figures
    captions: list[dict[str, str]]
    warnings: list[dict[str, Sequence[str]]]  # of each point's paragraphs
    problems: list[str]


def _has_own_scale(control: Control, method: str) -> bool:
    return control.name == "threshold" and "threshold" in METHODS[method].defaults


def _values(control: Control, model: str, method: str) -> tuple[float, ...]:
    low, high, step = control.range
    if _has_own_scale(control, method):
        usual = context.settings(model, method=method).threshold or high / 2
        return tuple(round(usual * quarters / 4, 3) for quarters in range(9))
    steps = round((high - low) / step)
    even = dict.fromkeys(low + step * round(steps * sixth / 6) for sixth in range(7))
    return _VALUES.get(control.name) or tuple(even)


def _run(photos: PhotoSet, model: str, settings: Settings, axes: Axes, progress: Progress) -> Sweep:
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    variants = [changed(settings, point) for point in points]
    warnings: dict[Settings, dict[str, Sequence[str]]] = {variant: {} for variant in variants}

    def hear(caption: Caption) -> None:
        warnings[caption.settings][str(caption.image)] = caption.warnings

    subjects, problems = photos.subjects(progress)
    captions = caption_variants(context.pipeline(model), subjects, variants, progress, hear)
    scored = [
        scores_of(own, photos.references, scorer())
        for own in tracked(captions, "Scoring", progress)
    ]
    summaries = [own.summary() for own in scored]
    labels = {
        name: label
        for name, label in shown_figures(scored[0], _PLOTTED).items()
        if any(own.get(name) is not None for own in summaries)
    }
    rows = [
        {control.name: value for control, value in point.items()} | {n: own[n] for n in labels}
        for point, own in zip(points, summaries, strict=True)
    ]
    return Sweep(rows, labels, captions, [warnings[variant] for variant in variants], problems)


def _choose_axes(model: str, method: str) -> Axes:
    usable = {one.name: one for one in sliders() if one.is_offered(method) and one.can_act(model)}
    if not usable:
        return {}

    def label(name: str) -> str:
        return usable[name].label if name in usable else name

    left, right = st.columns(2)
    usual = list(usable).index("threshold") if "threshold" in usable else 0
    first = left.selectbox("Sweep", list(usable), usual, format_func=label, **linked("x"))
    others = [_NOTHING, *(name for name in usable if name != first)]
    second = right.selectbox("Against, as a heat map", others, format_func=label, **linked("y"))
    return {usable[n]: _values(usable[n], model, method) for n in (first, second) if n in usable}


def view(photos: PhotoSet, model: str, settings: Settings) -> None:
    if not (axes := _choose_axes(model, settings.method)):
        note(f"With this model, {settings.method} has no setting to sweep. Choose another method.")
        return
    fixed = changed(settings, {control: values[0] for control, values in axes.items()})
    key = (photos.key, context.revision(model), fixed, *axes)
    sweep = computed("sweep", key, lambda progress: _run(photos, model, fixed, axes, progress))
    if sweep is None:
        return
    for message in sweep.problems:
        problem(message)
    note(
        "Click a point to read its paragraphs. "
        + (NO_REFERENCES if "CIDEr" not in sweep.rows[0] else "" if scorer().has_java else NO_JAVA)
    )
    _plots(sweep, axes, settings.method)

    labels = [", ".join(f"{c.term or c.name} {row[c.name]:g}" for c in axes) for row in sweep.rows]
    nearest = min(
        range(len(labels)),
        key=lambda i: sum(abs(sweep.rows[i][c.name] - c.value(settings)) for c in axes),
    )
    if (clicked := st.session_state.pop("clicked", None)) is not None:
        st.session_state["point"] = labels[clicked]
    point = st.selectbox("Paragraphs at", labels, nearest, **linked("point"))
    captions, warnings = sweep.captions[labels.index(point)], sweep.warnings[labels.index(point)]
    for name in list(captions)[:_SHOWN]:
        reference = [("Reference", text) for text in photos.references.get(name, ())[:1]]
        example(name, photos.picture(name), [(point, captions[name]), *reference], warnings[name])
    download_csv(
        [{"image_id": name, "caption": text} for name, text in captions.items()], "paragraphs"
    )
    heading("The figures")
    table(sweep.rows, "sweep")


def _plots(sweep: Sweep, axes: Axes, method: str) -> None:
    first, last, is_line = next(iter(axes)), next(reversed(axes)), len(axes) == 1
    xs, ys = axes[first], axes[last]
    papers = {c: None if _has_own_scale(c, method) else _PAPERS.get(c.name) for c in axes}
    ticks = {c: [f"{v:g}" + " (paper)" * (v == papers[c]) for v in axes[c]] for c in axes}
    across = 3 if is_line else 2
    columns = st.columns(across)
    for index, (metric, title) in enumerate(sweep.labels.items()):
        values = [row[metric] for row in sweep.rows]
        if is_line:
            figure = figures.lines({title: (xs, values)}, title, first.label, papers[first])
        else:
            cells = [values[row :: len(ys)] for row in range(len(ys))]
            figure = figures.heat_map(
                ticks[first], ticks[last], cells, title, first.label, last.label
            )
        name = "-".join([metric, *(control.name for control in axes)])
        with columns[index % across]:
            points = chart(figure, name, clickable=True)
        # A chart keeps its last click, so only a changed one counts.
        if points and points != st.session_state.get(f"last-{name}"):
            x, y = points[0]["x"], points[0]["y"]
            if not is_line or x in xs:
                st.session_state["clicked"] = xs.index(x) if is_line else x * len(ys) + y
        st.session_state[f"last-{name}"] = points
