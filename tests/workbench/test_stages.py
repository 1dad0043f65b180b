import threading

import pytest

from core import Pipeline
from core.formats.photos import load_photo
from core.models.encoders import SiglipEncoder
from tests.support import ball_photo
from workbench.caption.stages import PANELS, Stages, Superseded, updates


def test_the_first_stage_fills_every_panel_and_the_rest_stops_when_superseded(monkeypatch):
    rated, real = [], SiglipEncoder.encode_texts
    monkeypatch.setattr(
        SiglipEncoder, "encode_texts", lambda self, texts: rated.append(texts) or real(self, texts)
    )
    pipeline, shown = Pipeline("updown", "cpu"), {}
    settings = pipeline.settings(method="select", seed=41, temperature=1.3, threshold=0)
    stages = Stages(pipeline, load_photo(ball_photo("green", 3)), settings)
    stages.first(shown.update)
    assert all(shown[panel] for panel in PANELS)
    assert "Writing…" not in shown["comparison"]
    assert rated == []

    def until_one_is_rated(update):
        if rated:
            raise Superseded

    with pytest.raises(Superseded):
        stages.rest(until_one_is_rated)
    assert len(rated) == 1


def test_a_superseded_event_does_not_end_on_its_stale_panels():
    moved = threading.Event()

    def work(show):
        show({"grid": "old"})
        moved.wait()

    stream = updates(work, lambda: not moved.is_set())
    assert next(stream) == {"grid": "old"}
    moved.set()
    assert list(stream) == [{}]
