"""Explore's other views: a selection step by step, from a model's candidates or from pasted ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any

import streamlit as st

from core.formats.candidates import candidate_lines
from core.formats.text import sentences, words
from core.kernels.devices import pick_device
from core.models.checkpoint import revision_of
from core.selection.engine import load_engine
from core.selection.paper import length_penalty
from core.selection.pool import Pool
from core.selection.results import ScoredSentence, Selection
from core.settings import SELECTORS, Settings
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.studio import figures
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet
from workbench.studio.widgets import chart, example, heading, linked, note, table

_SAMPLE = """A cup of coffee sits on a red saucer. The cup is on a saucer. A spoon lies beside the cup.
A cup cup of coffee is on the. The table is made of worn brown wood. The coffee is.
There is coffee in a small cup. The saucer is red. Pale foam floats on top of the drink."""
_SHOWN = 12  # rivals in a figure


@dataclass(frozen=True)
class Walk:
    pool: Pool
    selection: Selection


def _selecting(settings: Settings) -> Settings:
    return settings if settings.method in SELECTORS else replace(settings, method="select")


def _walk(paragraphs: Sequence[str], photos: PhotoSet, name: str, settings: Settings) -> Walk:
    engine = load_engine(pick_device(context.device))
    selection = engine.choose(paragraphs, settings, photos.subject(name))
    if not selection.chosen:
        raise ParacapError("the candidates hold no sentence")
    return Walk(engine.pool(paragraphs, settings), selection)


def model_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    name, settings = (
        st.selectbox("Photo", list(photos.files), **linked("photo")),
        _selecting(settings),
    )

    def work(progress: Progress) -> Walk:
        caption = context.pipeline(model).run(
            photos.subject(name), settings, lambda text: progress("Sampling", 0, 1)
        )
        return _walk([candidate.text for candidate in caption.candidates], photos, name, settings)

    if walk := computed("steps", (photos.key, revision_of(model), settings, name), work):
        example(name, photos.picture(name), [("The paragraph", walk.selection.text)])
        _step_through(walk, settings)


def own_text_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    pasted = st.text_area(
        "Candidate paragraphs from any system, one on each line", _SAMPLE, height=130
    )
    name = st.selectbox(
        "The photo that they describe, for RS", list(photos.files), **linked("photo")
    )
    lines, settings = candidate_lines(pasted), _selecting(settings)
    walk = computed(
        "own",
        (photos.key, settings, name, pasted),
        lambda progress: _walk(lines, photos, name, settings),
    )
    if walk is None:
        return
    example(name, photos.picture(name), [("Selected from your candidates", walk.selection.text)])
    typed = st.text_input("Type a sentence to get its scores", placeholder="The saucer is blue.")
    if sentences(typed):
        key = (photos.key, settings, name, pasted, typed)
        if rows := computed(
            "typed", key, lambda progress: _score_typed(typed, walk, photos, name, settings)
        ):
            for row in rows:
                note(row.pop("sentence"))
                for column, (term, value) in zip(st.columns(len(row)), row.items(), strict=True):
                    column.metric(term, f"{value:.2f}")
    _step_through(walk, settings)


def _score_typed(
    typed: str, walk: Walk, photos: PhotoSet, name: str, settings: Settings
) -> list[dict[str, Any]]:
    """As if each typed sentence competed for a place after the selected paragraph."""
    engine = load_engine(pick_device(context.device))
    pool = engine.pool([typed, walk.selection.text], settings, photos.subject(name))
    count = len(sentences(typed))
    middle = median(len(sentence.words) for sentence in walk.pool.sentences)
    rows = []
    for place, sentence in enumerate(pool.sentences[:count]):
        ds = fmean(pool.mover.distances([place], range(count, len(pool.sentences)))[0])
        ls, lp, rs = (
            sentence.ls or 0,
            length_penalty(len(sentence.words), middle, settings.mml),
            *pool.rate("rs", [sentence.text]),
        )
        rows.append(
            {
                "sentence": sentence.text,
                "LS": ls,
                "DS": ds,
                "LP": lp,
                "RS": rs,
                "Score": (ls + ds) * lp * rs**settings.relatedness,
            }
        )
    return rows


def _label(row: ScoredSentence) -> str:
    return f"¶{row.candidate + 1}.{row.position + 1}"


def _step_through(walk: Walk, settings: Settings) -> None:
    steps = walk.selection.steps
    number = st.slider("Step", 1, len(steps), 2, **linked("step")) if len(steps) > 1 else 1
    rivals = sorted(steps[number - 1], key=lambda row: (not row.selected, -(row.score or 0)))
    before = [row for step in steps[: number - 1] for row in step if row.selected]
    note("Chosen so far: " + (" ".join(row.text for row in before) or "nothing."))
    chart(
        figures.contest(
            rivals[:_SHOWN], settings.threshold if before and settings.method == "select" else None
        ),
        "rivals",
    )
    table(
        [
            {
                k: v
                for k, v in row.record().items()
                if k not in ("candidate", "position", "doubtful", "cut_from")
            }
            | {"from": _label(row)}
            for row in rivals
        ],
        "step",
    )

    heading("Word mover's distance")
    place = {(s.candidate, s.position): index for index, s in enumerate(walk.pool.sentences)}
    rows = {
        f"{_label(r)} {r.text}": place[r.candidate, r.position] for r in [*before, *rivals[:_SHOWN]]
    }
    distances = walk.pool.mover.distances(list(rows.values()), list(rows.values()))
    matrix = figures.heat_map(
        [name.split()[0] for name in rows],
        list(rows),
        distances.tolist(),
        "The sentences chosen so far, then this step's rivals",
    )
    chart(matrix.update_yaxes(range=[len(rows) - 0.5, -0.5]), "wmd")
    left, right = st.columns(2)
    source = rows[left.selectbox("Words travel from", list(rows), len(before))]
    target = rows[right.selectbox("to", list(rows), 0 if before else len(rows) - 1)]
    with left:
        distance = walk.pool.mover.distances([source], [target]).item()
        chart(
            figures.word_flows(
                walk.pool.mover.flows(source, target),
                f"Which words travel to which: WMD {distance:.2f}",
            ),
            "flows",
        )
    with right:
        middle = (
            median(len(words(row.text)) for row in rivals) if settings.method == "select" else 1
        )
        lengths = range(1, int(max(middle, settings.mml)) + 8)
        curve = {
            "LP": (lengths, [length_penalty(length, middle, settings.mml) for length in lengths])
        }
        chart(
            figures.lines(
                curve,
                f"LP at MML {settings.mml:g} and median length {middle:g}",
                "words in the sentence",
            ),
            "lp",
        )
