import threading
from dataclasses import replace

import pytest

from core import Pipeline
from core.formats.photos import load_photo
from core.models.encoders import SiglipEncoder
from core.selection.terms import TERMS
from tests.support import ball_photo
from workbench.caption.page import build_page
from workbench.caption.stages import PANELS, Stages, Superseded, updates
from workbench.context import context
from workbench.examples import examples


def test_the_first_stage_fills_every_panel_and_the_rest_stops_when_superseded(monkeypatch):
    rated, real = [], SiglipEncoder.encode_texts
    monkeypatch.setattr(
        SiglipEncoder, "encode_texts", lambda self, texts: rated.append(texts) or real(self, texts)
    )
    pipeline, shown = Pipeline("updown", "cpu"), {}
    settings = pipeline.settings(method="select", seed=41, temperature=1.3, threshold=0)
    stages = Stages(pipeline, load_photo(ball_photo("green", 3)), settings)
    stages.first(shown.update)
    assert all(shown[panel] for panel in PANELS if panel != "status")
    assert "Writing…" not in shown["comparison"]
    assert rated == []

    def until_one_is_rated(update):
        if rated:
            raise Superseded

    with pytest.raises(Superseded):
        stages.rest(until_one_is_rated)
    assert len(rated) == 1


def test_checked_asks_for_no_rs_and_each_dial_moves_its_paragraph(monkeypatch):
    def rate(texts, context):
        return [0.5 + len(text) % 5 / 10 for text in texts]

    monkeypatch.setitem(TERMS._entries, "truth", replace(TERMS["truth"], rate=rate, version=None))
    monkeypatch.setitem(TERMS._entries, "rs", replace(TERMS["rs"], rate=None))
    monkeypatch.setattr("core.selection.engine.SelectionEngine.look_up", lambda *given: None)
    pipeline, paragraphs = Pipeline("updown", "cpu"), []
    for change in ({}, {"threshold": 3}, {"mml": 30}, {"alpha": 0}):
        settings, shown = pipeline.settings(method="checked", **{"threshold": 1.2} | change), {}
        stages = Stages(pipeline, load_photo(examples()[0].path), settings)
        stages.first(shown.update)
        stages.rest(shown.update)
        assert "Selected, unchecked (threshold 2.25," in shown["comparison"]
        paragraphs.append(pipeline.run(stages._subject, settings).text)
    assert paragraphs[0] not in paragraphs[1:]


def test_a_slow_model_searches_once_before_its_paragraph_shows(monkeypatch, tiny_vlm):
    monkeypatch.setattr(context, "model", f"hf:{tiny_vlm}")
    build_page()
    pipeline, searches, shown = context.pipeline(context.model), [], []
    write = pipeline.source.write
    monkeypatch.setattr(pipeline.source, "write", lambda *a: searches.append(a) or write(*a))
    settings = pipeline.settings(candidates=2, max_tokens=6)
    Stages(pipeline, load_photo(ball_photo("blue", 7)), settings).first(shown.append)
    headlines = [update["headline"] for update in shown if "headline" in update]
    assert "A draft, one of 2" in headlines[1]
    assert "pc-paragraph" in headlines[-1]
    assert len(searches) == 1
    assert shown[-1]["comparison"].count("Writing…") == 2


def test_a_superseded_event_does_not_end_on_its_stale_panels():
    moved = threading.Event()

    def work(show):
        show({"grid": "old"})
        moved.wait()

    stream = updates(work, lambda: not moved.is_set(), {})
    assert next(stream) == {"grid": "old"}
    moved.set()
    assert list(stream) == [{}]


def test_slow_work_marks_the_old_result_and_holds_up_no_newer_wish():
    moved, done = threading.Event(), threading.Event()
    stream = updates(lambda show: done.wait(), lambda: not moved.is_set(), {"status": "slow"})
    assert next(stream) == {"status": "slow"}
    moved.set()
    assert list(stream) == [{}]  # while the work is still within its step
    done.set()
