"""Explore's other views: a selection step by step, from a model's candidates or from pasted ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import streamlit as st

from core.datasets.subjects import Subject
from core.formats.candidates import candidate_lines
from core.formats.text import as_sentence, sentences, words
from core.kernels.devices import pick_device
from core.selection.engine import SelectionEngine, load_engine
from core.selection.results import ScoredSentence, Selection
from core.selection.terms import TERMS, terms_in_use
from core.settings import METHODS, SELECTORS, Settings
from core.sources.given import plain
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.look import sentence_notes, terms_of
from workbench.studio import figures
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet
from workbench.studio.widgets import chart, choice, contained, example, heading, kept, note, table

_SAMPLE = """A cup of coffee sits on a red saucer. The cup is on a saucer. A spoon lies beside the cup.
A cup cup of coffee is on the. The table is made of worn brown wood. The coffee is.
There is coffee in a small cup. The saucer is red. Pale foam floats on top of the drink."""
_SHOWN = 12  # rivals in a figure


def _selecting(model: str, settings: Settings) -> Settings:
    if settings.method in SELECTORS:
        return settings
    note(f"The method {settings.method} selects nothing, so these are the steps of select.")
    return context.settings(model, method="select", alpha=settings.alpha)


def _engine() -> SelectionEngine:
    return load_engine(pick_device(context.device))


def _show(selection: Selection, title: str, photos: PhotoSet, name: str) -> None:
    if not selection.chosen:
        raise ParacapError("the candidates hold no sentence")
    example(name, photos.picture(name), [(title, selection.text)], selection.warnings)


def model_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    name, settings = choice("Photo", "photo", photos.files), _selecting(model, settings)

    def work(progress: Progress) -> Selection | None:
        pipeline, subject = context.pipeline(model), photos.subject(name)
        return pipeline.run(subject, settings, lambda text: progress("Sampling", 0, 1)).selection

    if selection := computed("steps", (photos.key, context.revision(model), settings, name), work):
        _show(selection, "The paragraph", photos, name)
        _step_through(selection, settings)


def own_text_view(photos: PhotoSet, model: str, settings: Settings) -> None:
    label = "Candidate paragraphs from any system, one on each line"
    pasted = kept(st.text_area, label, "text", _SAMPLE, height=130)
    name = choice("The photo that they describe", "photo", photos.files)
    result, settings = st.container(), _selecting(model, settings)
    label = "Type a sentence to get its scores"
    typed = kept(st.text_input, label, "sentence", "", placeholder="The saucer is blue.")
    lines, key = list(map(plain, candidate_lines(pasted))), (photos.key, settings, name, pasted)
    with result:
        selection = computed(
            "own", key, lambda progress: _engine().choose(lines, settings, photos.subject(name))
        )
        if selection is None:
            return
        _show(selection, "Selected from your candidates", photos, name)

    def work(progress: Progress) -> list[tuple[ScoredSentence, str]]:
        return _score_typed(typed, lines, selection, photos.subject(name), settings)

    with contained():
        for row, why in (
            computed("typed", (*key, typed), work) if sentences(typed) else None
        ) or ():
            note(f"“{row.text}” {why}")
            numbers = {TERMS[term].label: row.terms[term] for term in terms_of([row])}
            numbers |= {} if row.score is None else {"Score": row.score}
            with st.container(horizontal=True):
                for label, value in numbers.items():
                    st.metric(label, f"{value:.2f}")
    _step_through(selection, settings)


def _score_typed(
    typed: str, lines: Sequence[str], before: Selection, subject: Subject, settings: Settings
) -> list[tuple[ScoredSentence, str]]:
    """By the selector itself, as if one more candidate had each sentence after the chosen opening."""
    more = [f"{before.chosen[0].text} {as_sentence(sentence)}" for sentence in sentences(typed)]
    selection, found = _engine().choose([*lines, *more], settings, subject), []
    for row in selection.sentences:
        if row.candidate >= len(lines) and row.position and not row.cut_from:
            formula = f"Score = {selection.formula.written([row])}." if selection.formula else ""
            why = " ".join(filter(None, [row.verdict, sentence_notes(row), formula]))
            if "rs" in METHODS[settings.method].terms:  # shown even where it has no say
                row = row.with_terms(rs=_engine().ratings("rs", [row.text], settings, subject)[0])
            found.append((row, why))
    return found


def _sentence_table(rows: Sequence[ScoredSentence], name: str) -> None:
    terms = terms_of(rows)
    records: list[dict[str, Any]] = [
        {"from": figures.place_of(row), "text": row.text}
        | {term: row.terms.get(term) for term in terms}
        | {"score": row.score, "selected": row.selected, "verdict": row.verdict}
        | {"notes": sentence_notes(row) or None}
        for row in rows
    ]
    table(records, name, wrap=True)


def _step_through(selection: Selection, settings: Settings) -> None:
    steps, method, number = selection.steps or [selection.sentences], METHODS[settings.method], 1
    heading(f"{method.label}, in {len(steps)} step{'s' * (len(steps) > 1)}")
    note(f"{method.help} {method.formula}")
    if len(steps) > 1:
        number = kept(st.slider, "Step", "step", 2, min_value=1, max_value=len(steps))
    rivals = sorted(steps[number - 1], key=lambda row: (not row.selected, -(row.score or 0)))
    before = [row for step in steps[: number - 1] for row in step if row.selected]
    note("Chosen so far: " + (" ".join(row.text for row in before) or "nothing."))
    if selection.formula:
        note(f"In this step, score = {selection.formula.written(rivals)}.")
    if any(row.terms or row.score is not None for row in rivals):
        threshold = selection.threshold if number > 1 else None
        chart(figures.contest(rivals[:_SHOWN], threshold), "rivals")
    _sentence_table(rivals, "step")
    competed = {row for step in steps for row in step}
    if barred := [row for row in selection.sentences if row not in competed]:
        heading("Kept out by a rule, whatever their score")
        _sentence_table(barred, "kept-out")
    if TERMS["ds"] in terms_in_use(settings):
        _distances([*before, *rivals[:_SHOWN]], len(before), settings)
    if any(row.lp for row in rivals):
        chart(figures.length_penalties(rivals, settings.mml), "lp")


def _distances(rows: Sequence[ScoredSentence], chosen: int, settings: Settings) -> None:
    """By the rows' own texts, since a selector may add cut-back sentences to its pool."""
    heading("Word mover's distance")
    mover = _engine().pool((), settings).mover_of(tuple(words(row.text) for row in rows))
    places = range(len(rows))
    names = [f"{figures.place_of(row)}: {row.text}" for row in rows]
    matrix = figures.heat_map(
        list(map(figures.place_of, rows)),
        names,
        mover.distances(places, places).tolist(),
        "The sentences chosen so far, then this step's rivals",
    )
    chart(matrix.update_yaxes(range=[len(rows) - 0.5, -0.5]), "wmd")
    left, right = st.columns(2)
    with left:
        source = names.index(choice("Words travel from", "from", names, names[chosen]))
    with right:
        target = names.index(choice("to", "to", names, names[0 if chosen else -1]))
    title = f"Which words travel to which: WMD {mover.distances([source], [target]).item():.2f}"
    chart(figures.word_flows(mover.flows(source, target), title), "flows")
