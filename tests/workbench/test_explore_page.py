import re

import pytest
from playwright.sync_api import expect

from core import Pipeline, select
from tests.support import ball_photo, paragraph_of
from tests.workbench.support import choose, type_in
from tests.workbench.visits import MARKUP, settled, table_rows, upload
from workbench.examples import examples

OWN_TEXT = "/explore?model=updown&view=Your+own+text"
CANDIDATES = [
    "A dog runs on the beach. The sand is wet. A ball lies in the water.",
    "A brown dog runs on the beach. Waves break behind it. The sand is wet and dark.",
]


@pytest.fixture
def balls_folder(tmp_path):
    (folder := tmp_path / "balls").mkdir()
    for colour in ("red", "green", "blue"):
        ball_photo(colour).save(folder / f"{colour}.png")
    return folder


def paste(page, text):
    page.locator("textarea").fill(text)
    page.locator("textarea").blur()


def test_explore_sweeps_unasked_and_a_point_gives_its_paragraphs(visit):
    page = visit("/explore?model=updown")
    expect(page.get_by_text("need reference paragraphs")).to_be_visible()
    point = page.locator(".scatterlayer").first.locator(".point").last
    point.click(force=True)
    strict = Pipeline("updown").caption(examples()[0].path, threshold=4).text
    expect(page.locator(".pc-card").first).to_have_text("threshold 4" + strict)
    rows = table_rows(page, 1)
    assert float(rows[0]["words_per_paragraph"]) > float(rows[-1]["words_per_paragraph"])
    with page.expect_download() as started:
        page.locator(".modebar-btn").first.click()
    assert started.value.path().read_bytes().startswith(b"\x89PNG")

    choose(page, "Against, as a heat map", "MML")
    expect(page.locator(".heatmaplayer .hm").first).to_be_visible()
    expect(page).to_have_url(re.compile("y="))
    linked = visit(page.url[page.url.index("/explore") :])
    expect(linked.locator(".heatmaplayer .hm").first).to_be_visible()


def test_explore_steps_through_a_models_and_pasted_candidates(visit):
    page = visit("/explore?model=updown&view=Step+through&mml=9")
    expect(page.get_by_text("LP at MML 9")).to_be_visible()
    expect(page.locator(".sankey-link").first).to_be_attached()
    page.get_by_role("tab", name="Your own text").click()
    paste(page, f"A sign says {MARKUP}.")
    expect(page.locator(".pc-card").first).to_contain_text(MARKUP.replace("*", ""))
    type_in(page, "Type a sentence to get its scores", "The the cup is is red.")
    expect(page.get_by_test_id("stMetric").first).to_contain_text("LS0.0")


def test_a_copied_link_opens_the_same_sweep(visit, balls_folder):
    page = visit(f"/explore?model=updown&photos=Folder&folder={balls_folder}/red.png&mml=9")
    expect(page.locator(".pc-card").first).to_contain_text("threshold")
    choose(page, "Method", "consensus")
    expect(page.locator(".pc-card").first).to_contain_text("alpha")
    choose(page, "Sweep", "MML")
    expect(page.locator(".pc-card").first).to_contain_text("mml")
    choose(page, "Method", "select")  # whose own first choice is another sweep
    expect(page.get_by_role("slider", name="Threshold")).to_be_attached()
    choose(page, "Sweep", "α (trigram penalty)")
    expect(page.locator(".pc-card").first).to_contain_text("alpha")
    rows = table_rows(page, 1)
    linked = visit(page.url[page.url.index("/explore") :])
    expect(linked.locator(".pc-card")).to_have_text(page.locator(".pc-card").all_text_contents())
    assert table_rows(linked, 1) == rows
    expect(linked.get_by_role("slider", name="MML")).to_have_value("9")  # through both methods

    page.go_back()
    expect(page.locator(".pc-card").first).to_contain_text("mml 9")


def test_steps_and_a_typed_sentence_are_the_chosen_methods(visit):
    page = visit(OWN_TEXT + "&method=consensus")
    paste(page, "\n".join(CANDIDATES))
    expect(page.locator(".pc-card").first).to_contain_text("dog runs")
    type_in(page, "Type a sentence to get its scores", "Waves break on the wet sand.")
    opening = select(CANDIDATES, method="consensus").parts[0].text
    more = [*CANDIDATES, f"{opening} Waves break on the wet sand."]
    row = select(more, method="consensus").sentences[-1]
    metrics = page.get_by_test_id("stMetric")
    expect(metrics.filter(has_text="Score")).to_contain_text(f"{row.score:.2f}")
    expect(metrics.filter(has_text="Agreement")).to_contain_text(f"{row.agreement:.2f}")
    expect(page.get_by_text("In this step, score = Agreement · LP.")).to_be_visible()
    expect(page.locator(".legendtext", has_text="Agreement")).to_be_visible()
    expect(page.locator(".annotation-text", has_text="threshold")).to_have_count(0)

    choose(page, "Method", "select")
    expect(page.get_by_text("In this step, score = (LS + DS) · LP.")).to_be_visible()
    expect(page.locator(".annotation-text", has_text="threshold")).to_be_visible()


def test_pasted_candidates_outlast_other_tabs_and_a_reload(visit):
    page, text = visit(OWN_TEXT), "\n".join(CANDIDATES)
    page.locator("textarea").fill(text)
    page.get_by_role("tab", name="Step through").click()
    expect(page.locator(".pc-card", has_text="The paragraph")).to_be_visible()
    settled(page)
    page.get_by_role("tab", name="Your own text").click()
    expect(page.locator("textarea")).to_have_value(text)
    settled(page)
    page.reload()
    expect(page.locator(".pc-card").first).to_contain_text("dog runs")


def test_a_bad_file_is_refused_alone(visit, balls_folder):
    page = visit("/explore?model=updown&method=greedy&photos=Upload")
    upload(page, "Your photos", balls_folder / "red.png", balls_folder / "blue.png")
    names = page.locator(".pc-example .pc-note")
    expect(names).to_have_text(["red", "blue"])
    upload(page, "Your photos", ("bad.jpg", "words"))
    expect(page.locator(".pc-error")).to_contain_text("not a photo")
    expect(names).to_have_text(["red", "blue"])
    upload(page, "References", ("bad.json", "{"))
    expect(page.locator(".pc-error", has_text="bad.json")).to_be_visible()
    settled(page)
    expect(names).to_have_text(["red", "blue"])

    choose(page, "Photos", "Examples")
    expect(names).to_have_count(len(examples()))
    settled(page)
    choose(page, "Photos", "Upload")
    expect(names).to_have_text(["red", "blue"])
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(names).to_have_count(len(examples()))


def test_photos_without_a_reference_are_named_and_cider_is_explained(visit, balls_folder):
    page = visit(f"/explore?model=updown&method=greedy&photos=Folder&folder={balls_folder}")
    upload(page, "References", ("truth.json", {"red": paragraph_of("red"), "other": "A cat."}))
    expect(page.locator(".gtitle", has_text="CIDEr")).to_be_visible()
    warnings = page.locator(".pc-warning")
    expect(warnings.first).to_have_text("2 images have no reference and are left out: blue, green")
    expect(warnings.nth(1)).to_contain_text("CIDEr of a single image is 0")
    expect(page.locator(".pc-example .pc-note")).to_have_text(["red", "blue", "green"])


def test_a_heat_map_is_readable_and_every_click_picks_its_cell(visit, balls_folder):
    page = visit(f"/explore?model=updown&photos=Folder&folder={balls_folder}/red.png&y=MML")
    upload(page, "References", ("truth.json", {"red": "Zebras graze."}))
    bleu = page.get_by_test_id("stPlotlyChart").filter(has_text="BLEU-4")
    expect(bleu.locator(".heatmap-label")).to_have_count(9 * 7)
    labels = bleu.locator(".heatmap-label text").evaluate_all(
        "all => all.map(one => [one.textContent, one.getBoundingClientRect().height])"
    )
    assert all(len(text) <= 5 and height >= 10 for text, height in labels), labels[:3]

    def click(column, row, label):  # near a corner of the cell
        settled(page)
        bleu.scroll_into_view_if_needed()
        box = bleu.locator(".nsewdrag").bounding_box()
        x, y = (column + 0.1) / 9 * box["width"], (1 - (row + 0.2) / 7) * box["height"]
        page.mouse.move(box["x"] + x, box["y"] + y, steps=3)
        page.mouse.click(box["x"] + x, box["y"] + y, delay=120)  # as a hand does, barely at rest
        expect(page.locator(".pc-card > b").first).to_have_text(label)

    click(8, 1, "threshold 4, mml 3")
    choose(page, "Paragraphs at", "threshold 4, mml 6")
    expect(page.locator(".pc-card > b").first).to_have_text("threshold 4, mml 6")
    click(8, 1, "threshold 4, mml 3")
    click(0, 6, "threshold 0.5, mml 20")
    wanted = Pipeline("updown").caption(balls_folder / "red.png", threshold=0.5, mml=20).text
    expect(page.locator(".pc-card > p").first).to_have_text(wanted)


def test_a_tap_on_a_phone_picks_its_point(browser, server, balls_folder):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = context.new_page()
        page.goto(f"{server.url}/explore?model=updown&photos=Folder&folder={balls_folder}/red.png")
        label = page.locator(".pc-card > b")
        expect(label).to_have_text("threshold 2.25")
        for index, wanted in ((8, "threshold 4"), (0, "threshold 0.5")):
            settled(page)
            point = page.locator(".scatterlayer").first.locator(".point").nth(index)
            expect(point).to_be_visible()
            point.tap(force=True)
            expect(label).to_have_text(wanted)
