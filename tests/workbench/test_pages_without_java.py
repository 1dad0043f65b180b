"""A server that finds no Java: METEOR is said to be missing, and all else works."""

import pytest
from playwright.sync_api import expect

from core.evaluation.scorer import NO_JAVA
from tests.support import paragraph_of
from tests.workbench.support import Server
from tests.workbench.visits import TWO_FILES, compare_files, settled, table_rows, upload
from workbench.examples import examples

TRUTH = {one.path.stem: paragraph_of(one.path.stem) for one in examples()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    server = Server(home, "--model", "updown", env={"PATH": str(tmp_path_factory.mktemp("bin"))})
    yield server
    server.stop()


def test_compare_gives_every_other_figure(visit):
    page = visit(TWO_FILES)
    plain = dict.fromkeys(TRUTH, "A ball lies there.")
    compare_files(page, TRUTH, ("plain.json", plain), ("same.json", TRUTH))
    expect(page.locator(".pc-warning")).to_have_text(NO_JAVA)
    rows = {row["Metric"]: row["B: same.json"] for row in table_rows(page, 0)}
    assert "METEOR" not in rows
    assert rows["BLEU-4"].startswith("100.0") and rows["CIDEr"].startswith("1000.0")
    page.get_by_role("tab", name="Words").click()
    expect(page.get_by_text("1 words only in A")).to_be_visible()
    page.get_by_role("tab", name="Paragraphs").click()
    expect(page.locator(".pc-example").first).to_contain_text("CIDEr +")


def test_explore_sweeps_every_other_figure(visit):
    page = visit("/explore?model=updown&method=greedy")
    upload(page, "References", ("truth.json", TRUTH))
    expect(page.locator(".pc-warning")).to_have_text(NO_JAVA)
    expect(page.locator(".gtitle")).to_contain_text(["CIDEr", "BLEU-4", "Words"])
    expect(page.locator(".gtitle", has_text="METEOR")).to_have_count(0)
    assert all(float(row["CIDEr"]) >= 0 for row in table_rows(page, 1))


def test_the_other_pages_need_no_java(visit):
    expect(visit("/caption/").locator("#pc-paragraph")).to_be_visible()
    for path in ("/batch", "/train"):
        page = visit(path)
        expect(page.locator(".pc-nav")).to_be_visible()
        settled(page)
        expect(page.locator(".pc-error")).to_have_count(0)
