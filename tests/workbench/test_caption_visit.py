"""What a visitor sets, pastes and picks on the Caption page stays, and can be taken along."""

import base64
import json
import shutil

import pytest
from playwright.sync_api import expect

from core import Pipeline
from core.models.catalogue import SHIPPED
from tests.workbench.support import download, pick, slide
from workbench.examples import examples

COFFEE, CAT, ASTRONAUT, ROCKET = (example.path for example in examples()[:4])
LAST_STAGE = ".pc-won[data-why*=RS]"
PHONE = {"width": 390, "height": 700}


def written(photo, **settings):
    return Pipeline("updown").caption(photo, **settings).text


def number(page, name):
    return page.locator(f"#pc-{name} input[type=number]")


def upload(page, path):
    page.locator("#pc-photo input[type=file]").set_input_files(path)


def copy_photo(page, path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate(
        """(text) => navigator.clipboard.write([new ClipboardItem({"image/png":
          new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], {type: "image/png"})})])""",
        base64.b64encode(path.read_bytes()).decode(),
    )


def two_frames(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


@pytest.fixture
def page(visit):
    page = visit("/caption/")
    page.locator(LAST_STAGE).first.wait_for()
    return page


@pytest.fixture
def paragraph(page):
    return page.locator("#pc-paragraph")


def test_moved_sliders_stay_through_tab_and_a_new_method(page, paragraph):
    moved = {"alpha": 4, "threshold": 1.5}
    for name, value in moved.items():
        slide(page, name, value)
    expect(paragraph).to_have_text(written(COFFEE, **moved))
    page.get_by_label("Method", exact=True).focus()
    page.keyboard.press("Tab")
    slide(page, "mml", 9)
    expect(paragraph).to_have_text(written(COFFEE, **moved, mml=9))
    expect(number(page, "threshold")).to_have_value("1.5")

    pick(page, "Method", "greedy")
    expect(paragraph).to_have_text(written(COFFEE, method="greedy", alpha=4))
    for name, value in moved.items():
        expect(number(page, name)).to_have_value(str(value))


@pytest.fixture
def cool(server):
    """A run that is `updown` with another default."""
    folder = shutil.copytree(SHIPPED / "updown", server.home / "runs" / "cool" / "last")
    config = json.loads((folder / "config.json").read_text())
    config["defaults"]["all"]["temperature"] = 0.3
    (folder / "config.json").write_text(json.dumps(config))
    yield "cool"
    shutil.rmtree(folder.parent)


def test_reset_gives_the_chosen_models_default(page, paragraph, cool):
    slide(page, "mml", 9)
    pick(page, "Model", cool)
    expect(number(page, "temperature")).to_have_value("0.3")
    slide(page, "temperature", 1.2)
    page.locator("#pc-temperature").get_by_label("Reset to default value").click()
    expect(number(page, "temperature")).to_have_value("0.3")
    expect(paragraph).to_have_text(written(COFFEE, temperature=0.3, mml=9))


def test_ctrl_v_pastes_a_photo(page, paragraph):
    copy_photo(page, ASTRONAUT)
    page.keyboard.press("Control+V")
    expect(paragraph).to_have_text(written(ASTRONAUT))


def test_the_paste_button_keeps_the_photo_until_it_has_another(page, paragraph):
    copy_photo(page, ASTRONAUT)
    page.evaluate("navigator.clipboard.writeText('words')")
    page.get_by_label("Paste from clipboard").click()
    two_frames(page)
    expect(page.locator("#pc-photo img")).to_be_visible()
    expect(page.get_by_text("holds no photo")).to_be_visible()
    expect(paragraph).to_have_text(written(COFFEE))
    copy_photo(page, ASTRONAUT)
    page.get_by_label("Paste from clipboard").click()
    expect(paragraph).to_have_text(written(ASTRONAUT))


def test_a_pick_outlasts_the_later_stages(page):
    page.get_by_label("Remove Image").click()
    expect(page.get_by_text("Drop a photo")).to_be_visible()
    page.evaluate(
        """new MutationObserver((_, observer) => {
          const cell = document.querySelector(".pc-grid .pc-won");
          if (!cell) return;
          observer.disconnect();
          [...document.querySelectorAll(".pc-word")].at(-1).click();
          cell.click();
          window.first = cell.dataset.why;
        }).observe(document.body, {subtree: true, childList: true})"""
    )
    upload(page, examples()[4].path)
    page.locator(LAST_STAGE).first.wait_for()
    assert "RS" not in page.evaluate("window.first")
    expect(page.locator(".pc-grid .pc-won").first).to_contain_class("pc-picked")
    expect(page.locator(".pc-why")).to_contain_text("RS")
    expect(page.locator(".pc-word").last).to_contain_class("pc-picked")


@pytest.mark.parametrize("way", ["Tab", "Shift+Tab", "click"])
def test_a_dropdown_closes(page, way):
    for label in ("Model", "Method"):
        field = page.get_by_label(label, exact=True)
        field.click()
        expect(field).to_have_attribute("aria-expanded", "true")
        field.click() if way == "click" else page.keyboard.press(way)
        two_frames(page)
        expect(field).to_have_attribute("aria-expanded", "false")
        page.locator(".pc-nav b").click()
        expect(page.get_by_role("listbox")).to_have_count(0)


def test_words_and_sentences_are_one_tab_stop_each_and_arrows_go_on(page):
    expect(page.locator('.pc-word[tabindex="0"]')).to_have_count(1)
    expect(page.locator('.pc-grid [tabindex="0"]')).to_have_count(1)
    words = page.locator(".pc-word")
    words.nth(2).click()
    for key, place in (("ArrowRight", 3), ("ArrowLeft", 2), ("End", -1), ("Home", 0)):
        page.keyboard.press(key)
        expect(words.nth(place)).to_be_focused()
        expect(page.locator("#pc-word-note")).to_have_text(
            words.nth(place).get_attribute("data-note")
        )
    page.keyboard.press("Tab")
    expect(page.locator(".pc-word:focus")).to_have_count(0)

    rows = page.locator(".pc-grid tbody tr")
    rows.first.locator("[data-why]").first.click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    below = rows.nth(1).locator("[data-why]").nth(1)
    expect(below).to_be_focused()
    expect(page.locator(".pc-why")).to_have_text(below.get_attribute("data-why"))


def test_a_picked_words_attention_is_in_view_on_a_phone(page):
    page.set_viewport_size(PHONE)
    word = page.locator(".pc-word").nth(1)
    word.click()
    for shown in (page.locator(".pc-gaze"), page.locator("#pc-word-note"), word):
        expect(shown).to_be_in_viewport(ratio=0.95)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("is_secure", [True, False])
def test_the_paragraph_is_copied(page, paragraph, is_secure):
    if not is_secure:  # as over plain http
        page.evaluate("delete Navigator.prototype.clipboard")
    slide(page, "threshold", 2.5 + is_secure)
    expect(paragraph).to_have_text(text := written(COFFEE, threshold=2.5 + is_secure))
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    page.get_by_text("Steering").click()
    page.locator("#pc-suffix input").press("Control+V")
    expect(page.locator("#pc-suffix input")).to_have_value(text)


def test_the_download_is_the_result_on_show(page, paragraph):
    upload(page, ROCKET)
    slide(page, "mml", 11)
    expect(paragraph).to_have_text(text := written(ROCKET, mml=11))
    saved = page.context.new_page()
    saved.set_content(download(page, "Download").decode())
    expect(saved.locator(".pc-headline")).to_have_text(text)
    expect(saved.get_by_text("mml 11")).to_be_attached()
    assert saved.locator("img").evaluate("(photo) => photo.naturalWidth") == 640
    saved.set_viewport_size(PHONE)
    reason = saved.locator("tbody td:last-child").first.bounding_box()
    assert reason["x"] + reason["width"] <= PHONE["width"]


def test_a_result_is_stale_without_the_server_and_recovers_with_it(page, paragraph, server):
    upload(page, ROCKET)
    expect(paragraph).to_have_text(written(ROCKET))
    server.stop()
    try:
        slide(page, "threshold", 5)
        expect(page.get_by_text("out of date")).to_be_visible()
        slide(page, "alpha", 7)
    finally:
        server.start()
    expect(paragraph).to_have_text(written(ROCKET, threshold=5, alpha=7))
    expect(page.get_by_text("out of date")).to_be_hidden()
    expect(number(page, "alpha")).to_have_value("7")
    expect(page.locator("#pc-photo img")).to_be_visible()
