"""The opening page, with the real default model and its real truth check."""

import psutil
import pytest
from playwright.sync_api import expect

from core.models import hub
from tests.workbench.support import Server, slide

SLOW = 900_000  # milliseconds
SPY = """
from core.models import hub
from core.support.storage import home

def locate(name, real=hub.locate):
    with (home() / "located").open("a") as file:
        print(name, file=file)
    return real(name)

hub.locate = locate
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "spy.py").write_text(SPY)
    server = Server(home, "--plugin", home / "spy.py")
    yield server
    server.stop()


def test_the_opening_page_needs_two_models_and_under_3_gb(visit, server):
    page = visit("/")
    expect(page.locator(".pc-card")).to_have_count(3, timeout=SLOW)
    expect(page.locator(".pc-busy")).to_have_count(0, timeout=SLOW)
    located = set((server.home / "located").read_text().split())
    assert located == {"HuggingFaceTB/SmolVLM-500M-Instruct", hub.MINILM}
    assert psutil.Process(server.process.pid).memory_info().rss < 3e9


def test_threshold_and_mml_move_the_opening_paragraph_and_alpha_its_candidates(visit):
    page = visit("/")
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_be_visible(timeout=SLOW)
    expect(page.get_by_label("Method", exact=True)).to_have_value("checked")
    expect(page.locator(".pc-chosen th")).to_contain_text(["LS", "LP", "Truth"])
    expect(page.locator(".pc-status")).to_have_count(0, timeout=SLOW)
    opening = paragraph.text_content()

    for name, value in (("threshold", 5), ("mml", 30)):
        usual = page.locator(f"#pc-{name} input[type=range]").input_value()
        slide(page, name, value)
        expect(paragraph).not_to_have_text(opening)
        slide(page, name, usual)
        expect(paragraph).to_have_text(opening)

    def at_alpha(value):
        slide(page, "alpha", value)
        expect(page.get_by_text(f"Penalised (α = {value})")).to_be_visible(timeout=SLOW)
        return page.locator(".pc-grid").text_content()

    assert at_alpha(0) != at_alpha(10)
