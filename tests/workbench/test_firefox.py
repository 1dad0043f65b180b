"""One visit in Debian's own Firefox, which Playwright drives through WebDriver BiDi."""

import shutil

import pytest
from playwright.sync_api import expect

from core import Pipeline
from tests.workbench.support import slide
from workbench.examples import examples

FIREFOX = shutil.which("firefox-esr")
pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Debian's firefox-esr on the PATH")


def test_a_photo_is_captioned_explained_and_kept_over_a_reload(playwright, server):
    photo, pipeline = examples()[1].path, Pipeline("updown")
    with playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX) as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)
        page.goto(server.url + "/caption/")
        paragraph = page.locator("#pc-paragraph")
        expect(paragraph).to_have_text(pipeline.caption(examples()[0].path).text)
        page.locator("#pc-photo input[type=file]").set_input_files(photo)
        slide(page, "alpha", 7)
        expect(paragraph).to_have_text(text := pipeline.caption(photo, alpha=7).text)
        page.locator(".pc-word").first.click()
        page.keyboard.press("ArrowRight")
        expect(page.locator("#pc-word-note")).to_contain_text(f"“{text.split()[1]}”")
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_text("Copied")).to_be_visible()
        page.reload()
        expect(paragraph).to_have_text(text)

        page.get_by_role("link", name="Explore").click()
        expect(page.get_by_role("tab", name="Step through")).to_be_visible()
