"""The opening page, with the real default model and its real truth check."""

import pytest
from playwright.sync_api import expect

from tests.workbench.support import Server, slide

SLOW = 900_000  # milliseconds


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("home"))
    yield server
    server.stop()


def test_threshold_mml_and_alpha_each_move_the_opening_paragraph(visit):
    page = visit("/")
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_be_visible(timeout=SLOW)
    expect(page.get_by_label("Method", exact=True)).to_have_value("checked")
    expect(page.locator(".pc-chosen th")).to_contain_text(["LS", "LP", "Truth"])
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
        return paragraph.text_content()

    assert any(at_alpha(value) != opening for value in (0, 10))
