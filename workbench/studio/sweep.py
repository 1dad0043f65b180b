"""Explore's first view: one or two settings over a range, and the paragraphs behind each point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import streamlit as st

from core.evaluation.sweep import caption_variants
from core.pipeline import Caption
from core.settings import METHODS, Settings
from core.support.progress import Progress
from workbench.context import context
from workbench.controls import Control, changed, sliders
from workbench.studio import figures
from workbench.studio.differences import shown_figures
from workbench.studio.jobs import computed
from workbench.studio.photos import NO_REFERENCES, PhotoSet
from workbench.studio.widgets import (
    chart,
    choice,
    download_csv,
    example,
    heading,
    keep,
    note,
    problem,
    table,
    warn,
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
    captions: dict[str, dict[str, str]]  # by the point's name
    cautions: dict[str, dict[str, Sequence[str]]]  # the warnings of each point's paragraphs
    warnings: list[str]  # about the figures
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
    names = [", ".join(f"{c.term or c.name} {v:g}" for c, v in point.items()) for point in points]
    heard: dict[Settings, dict[str, Sequence[str]]] = {variant: {} for variant in variants}

    def hear(caption: Caption) -> None:
        heard[caption.settings][str(caption.image)] = caption.warnings

    subjects, problems = photos.subjects(progress)
    written = caption_variants(context.pipeline(model), subjects, variants, progress, hear)
    captions = dict(zip(names, written, strict=True))
    evaluation = photos.evaluate(captions, progress)
    scored = list(evaluation.systems.values())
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
    cautions = {name: heard[variant] for name, variant in zip(names, variants, strict=True)}
    return Sweep(rows, labels, captions, cautions, evaluation.folded_warnings(), problems)


def _choose_axes(model: str, method: str) -> Axes:
    usable = {one.name: one for one in sliders() if one.is_offered(method) and one.can_act(model)}
    if not usable:
        return {}

    def label(name: str) -> str:
        return usable[name].label if name in usable else name

    left, right = st.columns(2)
    with left:
        first = choice("Sweep", "x", usable, "threshold", format_func=label)
    others = [_NOTHING, *(name for name in usable if name != first)]
    with right:
        second = choice("Against, as a heat map", "y", others, format_func=label)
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
    warn(sweep.warnings)
    note("Click a point to read its paragraphs. " + NO_REFERENCES * (not photos.references))
    plots, names = st.container(), list(sweep.captions)
    nearest = min(
        range(len(names)),
        key=lambda i: sum(abs(sweep.rows[i][c.name] - c.value(settings)) for c in axes),
    )
    point = choice("Paragraphs at", "point", names, names[nearest])
    with plots:
        _plots(sweep, axes, settings.method, names.index(point))
    captions, cautions = sweep.captions[point], sweep.cautions[point]
    if len(captions) > _SHOWN:
        note(f"The first {_SHOWN} of {len(captions)} photos; the CSV holds them all.")
    for name in list(captions)[:_SHOWN]:
        reference = [("Reference", text) for text in photos.references.get(name, ())[:1]]
        example(name, photos.picture(name), [(point, captions[name]), *reference], cautions[name])
    download_csv(
        [{"image_id": name, "caption": text} for name, text in captions.items()], "paragraphs"
    )
    heading("The figures")
    table(sweep.rows, "sweep")


def _plots(sweep: Sweep, axes: Axes, method: str, picked: int) -> None:
    first, last, is_line = next(iter(axes)), next(reversed(axes)), len(axes) == 1
    xs, ys, names = axes[first], axes[last], list(sweep.captions)
    papers = {c: None if _has_own_scale(c, method) else _PAPERS.get(c.name) for c in axes}
    ticks = {c: [f"{v:.3g}" + "*" * (v == papers[c]) for v in axes[c]] for c in axes}
    across = 3 if is_line else 2
    for index, (metric, title) in enumerate(sweep.labels.items()):
        if index % across == 0:  # a row at a time, so that a phone shows them in order
            columns = st.columns(across)
        values = [row[metric] and round(row[metric], 4) for row in sweep.rows]  # BLEU's 0 is 1e-12
        if is_line:
            figure = figures.lines({title: (xs, values)}, title, first.label, papers[first])
        else:
            cells = [values[row :: len(ys)] for row in range(len(ys))]
            figure = figures.heat_map(
                ticks[first], ticks[last], cells, title, first.label, last.label
            ).update_xaxes(tickangle=0)
        # With another pick it is another chart, which has forgotten its own last click.
        with columns[index % across]:
            chart(
                figures.with_pick(figure, picked),
                "-".join([metric, *(control.name for control in axes)]),
                lambda clicked: keep(point=names[clicked]),
            )
    if not is_line and any(value is not None for value in papers.values()):
        note("* marks the papers' value.")
