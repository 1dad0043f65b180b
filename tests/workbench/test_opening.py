"""The Caption page's start: its example from an earlier run, and a photo that comes meanwhile."""

import json
import os
import shutil
import threading

import pytest

from core.formats.photos import load_photo
from core.models.catalogue import SHIPPED
from tests.support import ball_photo
from workbench.caption import fields, page
from workbench.caption.kept import Kept, Result
from workbench.caption.stages import PANELS
from workbench.context import context
from workbench.controls import sliders, steering
from workbench.examples import examples

PATIENCE = 300  # seconds
RESULT = Result({"headline": "<p>A cup.</p>"}, {"caption": "A cup."})


@pytest.fixture(autouse=True)
def model(monkeypatch):
    monkeypatch.setattr(context, "model", "updown")


class Tab:
    """A visitor who moves no control but those in `moved`."""

    def __init__(self, **moved):
        usual = context.settings("updown")
        values = [moved.get(control.name, control.value(usual)) for control in sliders()]
        self.controls = ["updown", usual.method, *values, *[None] * len(steering())]
        self.visit, self.panels = page.Visit(), {}
        self.mark = page._take_example(self.visit, 0)[1]

    def refresh(self):
        return page._refresh(self.visit, self.mark, *self.controls)

    def see(self, updates):
        for update in updates:
            self.panels |= {k: v for k, v in zip(PANELS, update, strict=True) if isinstance(v, str)}
        return self.panels

    def settle(self):
        self.see(self.refresh())
        return self.see(page._finish(self.visit))


def kept(model="updown", **changes):
    return Kept(model, examples()[0].photo, context.settings(model, **changes))


def test_the_example_shows_and_downloads_before_the_model_has_loaded(monkeypatch):
    whole = Tab().settle()
    loaded, load = threading.Event(), context.pipeline
    monkeypatch.setattr(context, "pipeline", lambda name: loaded.wait(PATIENCE) and load(name))
    tab = Tab()
    updates = tab.refresh()
    early = tab.see([next(updates)])
    assert "From an earlier run" in early["status"]
    assert early | {"status": ""} == whole
    name, html = json.loads(page._download(tab.visit)[0])
    assert name == "coffee.png"
    assert kept().read().record["sentences"][0]["text"] in html
    loaded.set()
    assert tab.see(updates) == whole
    assert tab.see(page._finish(tab.visit)) == whole


def test_the_model_replaces_a_kept_result_that_it_does_not_write():
    kept().write(RESULT)
    tab = Tab()
    assert "pc-paragraph" in tab.see(tab.refresh())["headline"]
    assert kept().read().panels["headline"] == tab.panels["headline"]


def test_only_an_example_at_the_defaults_is_kept(home):
    Tab(threshold=3).settle()
    tab = Tab()
    tab.mark = page._take(tab.visit, load_photo(examples()[0].path, "coffee.png"))[1]
    assert "pc-paragraph" in tab.settle()["headline"]
    assert not (home / "examples").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace("A cup.", "A cap."),
        lambda text: text.replace('"result"', '"other"'),
        lambda text: text.replace('"version": 1', '"version": 2'),
    ],
)
def test_a_damaged_result_is_made_again(home, damage):
    kept().write(RESULT)
    [file] = (home / "examples").iterdir()
    file.write_text(damage(file.read_text()))
    assert kept().read() is None
    kept().write(RESULT)
    assert kept().read() == RESULT


def test_a_result_counts_only_for_its_settings_weights_and_version(home, monkeypatch):
    run = shutil.copytree(SHIPPED / "updown", home / "runs" / "mine" / "last")
    kept("mine").write(RESULT)
    assert kept("mine").read() == RESULT
    assert kept().read() is kept("mine", seed=1).read() is None
    with monkeypatch.context() as patch:
        patch.setattr("core.__version__", "9")
        assert kept("mine").read() is None
    os.utime(run / "model.safetensors", (1, 1))
    assert kept("mine").read() is None


def test_a_home_that_cannot_be_written_keeps_nothing(home):
    home.write_text("a file")
    kept().write(RESULT)
    assert kept().read() is None


@pytest.mark.parametrize("was_kept", [False, True])
def test_an_upload_cancels_the_examples_search(monkeypatch, was_kept):
    if was_kept:
        kept().write(RESULT)
    pipeline, searching, cancelled = (
        context.pipeline("updown"),
        threading.Event(),
        threading.Event(),
    )
    write = pipeline.source.write

    def endless(subjects, requests, on_text):
        if subjects[0].name != "coffee.png":
            return write(subjects, requests, on_text)
        searching.set()
        try:
            while not cancelled.wait(0.01):
                on_text("A")
        finally:
            cancelled.set()

    monkeypatch.setattr(pipeline.source, "write", endless)
    pipeline._writer._written.clear()
    tab = Tab()
    opening = tab.refresh()
    next(opening)
    assert searching.wait(PATIENCE)
    tab.mark = page._take(tab.visit, load_photo(ball_photo("red")))[1]
    page._note_wish(tab.visit, tab.mark, *tab.controls)
    assert cancelled.wait(PATIENCE)
    list(opening)
    assert "pc-paragraph" in tab.see(tab.refresh())["headline"]
    assert tab.visit.shown.photo is tab.visit.photo


def test_a_page_that_the_server_has_forgotten_is_told_to_reconnect():
    tab = Tab()
    tab.visit = page.Visit()
    assert list(tab.see(tab.refresh())) == ["status"]
    assert "pc-forgotten" in tab.panels["status"]


def test_a_reload_drops_a_model_and_a_method_that_are_gone():
    _, model, method, alpha, *_ = fields.restored({"model": "a", "method": "b", "alpha": 7})
    assert (model["value"], method["value"], alpha["value"]) == ("updown", "select", 7)
