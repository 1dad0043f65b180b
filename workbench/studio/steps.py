"""Explore's other views: a selection step by step, from a model's candidates or from pasted ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from core.datasets.subjects import Subject
from core.formats.candidates import candidate_lines
from core.formats.text import as_sentence, sentences, words
from core.kernels.devices import pick_device
from core.selection.engine import SelectionEngine, load_engine
from core.selection.pool import Pool
from core.selection.results import ScoredSentence, Selection
from core.selection.selectors import settings_read
from core.selection.terms import TERMS
from core.settings import METHODS, SELECTORS, Settings
from core.sources.given import plain
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.look import sentence_notes, terms_of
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


def _selecting(model: str, settings: Settings) -> Settings:
    if settings.method in SELECTORS:
        return settings
    note(f"The method {settings.method} selects nothing, so these are the steps of select.")
    return context.settings(model, method="select", alpha=settings.alpha)


def _engine() -> SelectionEngine:
    return load_engine(pick_device(context.device))


def _walk(paragraphs: Sequence[str], subject: Subject, settings: Settings) -> Walk:
    selection = _engine().choose(paragraphs, settings, subject)
    if not selection.chosen:
        raise ParacapError("the candidates hold no sentence")
    return Walk(_engine().pool(paragraphs, settings), selection)


def _show(walk: Walk, title: str, photos: PhotoSet, name: str) -> None:
    example(name, photos.picture(name), [(title, walk.selection.text)], walk.selection.warnings)


def model_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    name = st.selectbox("Photo", list(photos.files), **linked("photo"))
    settings = _selecting(model, settings)

    def work(progress: Progress) -> Walk:
        subject = photos.subject(name)
        caption = context.pipeline(model).run(
            subject, settings, lambda text: progress("Sampling", 0, 1)
        )
        return _walk([candidate.text for candidate in caption.candidates], subject, settings)

    if walk := computed("steps", (photos.key, context.revision(model), settings, name), work):
        _show(walk, "The paragraph", photos, name)
        _step_through(walk, settings)


def own_text_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    pasted = st.text_area(
        "Candidate paragraphs from any system, one on each line", _SAMPLE, height=130
    )
    name = st.selectbox("The photo that they describe", list(photos.files), **linked("photo"))
    lines, settings = list(map(plain, candidate_lines(pasted))), _selecting(model, settings)
    key = (photos.key, settings, name, pasted)
    walk = computed("own", key, lambda progress: _walk(lines, photos.subject(name), settings))
    if walk is None:
        return
    _show(walk, "Selected from your candidates", photos, name)
    typed = st.text_input("Type a sentence to get its scores", placeholder="The saucer is blue.")

    def work(progress: Progress) -> list[ScoredSentence]:
        return _score_typed(typed, lines, walk, photos.subject(name), settings)

    for row in (computed("typed", (*key, typed), work) if sentences(typed) else None) or ():
        note(f"“{row.text}” {row.verdict} {sentence_notes(row)}")
        numbers = {TERMS[term].label: row.terms[term] for term in terms_of([row])}
        numbers |= {} if row.score is None else {"Score": row.score}
        with st.container(horizontal=True):
            for label, value in numbers.items():
                st.metric(label, f"{value:.2f}")
    _step_through(walk, settings)


def _score_typed(
    typed: str, lines: Sequence[str], walk: Walk, subject: Subject, settings: Settings
) -> list[ScoredSentence]:
    """By the selector itself, as if one more candidate had each sentence after the chosen opening."""
    opening = walk.selection.chosen[0].text
    more = [f"{opening} {as_sentence(sentence)}" for sentence in sentences(typed)]
    rows = [
        row
        for row in _engine().choose([*lines, *more], settings, subject).sentences
        if row.candidate >= len(lines) and row.position and not row.cut_from
    ]
    if "rs" not in METHODS[settings.method].terms:
        return rows
    ratings = _engine().ratings("rs", [row.text for row in rows], settings, subject)
    return [row.with_terms(rs=rs) for row, rs in zip(rows, ratings, strict=True)]


def _sentence_table(rows: Sequence[ScoredSentence], name: str) -> None:
    terms = terms_of(rows)
    records: list[dict[str, Any]] = [
        {"from": figures.place_of(row), "text": row.text}
        | {term: row.terms.get(term) for term in terms}
        | {"score": row.score, "selected": row.selected, "verdict": row.verdict}
        | {"notes": sentence_notes(row) or None}
        for row in rows
    ]
    table(records, name)


def _step_through(walk: Walk, settings: Settings) -> None:
    steps, method = walk.selection.steps, settings.method
    number = st.slider("Step", 1, len(steps), 2, **linked("step")) if len(steps) > 1 else 1
    rivals = sorted(steps[number - 1], key=lambda row: (not row.selected, -(row.score or 0)))
    before = [row for step in steps[: number - 1] for row in step if row.selected]
    note("Chosen so far: " + (" ".join(row.text for row in before) or "nothing."))
    note(METHODS[method].formula or METHODS[method].help)
    has_threshold = before and "threshold" in settings_read(method)
    chart(figures.contest(rivals[:_SHOWN], settings.threshold if has_threshold else None), "rivals")
    _sentence_table(rivals, "step")
    competed = {row for step in steps for row in step}
    if barred := [row for row in walk.selection.sentences if row not in competed]:
        heading("Kept out by a rule, whatever their score")
        _sentence_table(barred, "kept-out")
    _distances(walk.pool, before, rivals, settings)


def _distances(
    pool: Pool,
    before: Sequence[ScoredSentence],
    rivals: Sequence[ScoredSentence],
    settings: Settings,
) -> None:
    """By the rows' own texts, since a selector may add cut-back sentences to its pool."""
    heading("Word mover's distance")
    rows = [*before, *rivals[:_SHOWN]]
    mover, places = pool.mover_of(tuple(words(row.text) for row in rows)), range(len(rows))
    names = [f"{figures.place_of(row)}: {row.text}" for row in rows]
    matrix = figures.heat_map(
        list(map(figures.place_of, rows)),
        names,
        mover.distances(places, places).tolist(),
        "The sentences chosen so far, then this step's rivals",
    )
    chart(matrix.update_yaxes(range=[len(rows) - 0.5, -0.5]), "wmd")
    left, right = st.columns(2)
    source = names.index(left.selectbox("Words travel from", names, len(before)))
    target = names.index(right.selectbox("to", names, 0 if before else len(rows) - 1))
    with left:
        distance = mover.distances([source], [target]).item()
        title = f"Which words travel to which: WMD {distance:.2f}"
        chart(figures.word_flows(mover.flows(source, target), title), "flows")
    with right:
        if any(row.lp for row in rivals):
            chart(figures.length_penalties(rivals, settings.mml), "lp")
        else:
            note("LP has no say in this step.")
