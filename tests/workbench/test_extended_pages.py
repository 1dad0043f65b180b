"""A server that opens on a chat server's model, with plugins from outside the package."""

import json
import re
import threading
from http.server import ThreadingHTTPServer

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from tests.chat_server import KEY, MODEL, Handler, choices, fault
from tests.workbench.support import Server, choose, csv_rows, download, pick, slide, type_in
from tests.workbench.visits import settled
from workbench.examples import examples

OPENING = "A cup of coffee sits on a red saucer"
SPOON, STAIN = "A metal spoon rests there too.", "A purple stain marks a wooden table."
PARAGRAPH = f"{OPENING} with a zebra. {SPOON} {STAIN}"
PLUGINS = {
    "brevity": """
from core import register_term

@register_term("brevity", label="Brevity")
def brevity(photo, sentences):
    return [1 / len(s.split()) for s in sentences]
""",
    "last": """
from core import register_selector

@register_selector("last")
def last(pool, settings):
    return pool.sentences[-1:], {pool.sentences[0]: "It came too early."}
""",
    "stops": """
from core import register_metric

@register_metric("stops", label="Full stops")
def stops(caption):
    return caption.count(".")
""",
    "script": f"""
from core import register_source

@register_source("script")
def script(photo, request):
    return [{PARAGRAPH!r}]
""",
    "fake_truth": """
from dataclasses import replace
from core.selection.terms import TERMS, Rating, add_term
from core.settings import SELECTORS

def rate(texts, context):
    usual, doubts = 0.3 if "chelsea" in context.subject.name else 0.95, {"zebra": 0.1, "purple": 0.4}
    return [next((Rating(p, (w,)) for w, p in doubts.items() if w in t), usual) for t in texts]

real = TERMS["truth"]
TERMS.remove("truth")
add_term(replace(real, rate=rate, version=None))
SELECTORS["checked"].defaults.update(threshold=1.2, min_ls=0)
""",
}


@pytest.fixture(scope="module")
def chat():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.asked, mock.keys, mock.script = [], [], []
        mock.answer = lambda body: choices(*[PARAGRAPH] * body.get("n", 1))
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, chat):
    home = tmp_path_factory.mktemp("home")
    options = ["--model", MODEL, "--base-url", f"http://127.0.0.1:{chat.server_port}/v1"]
    for name, code in PLUGINS.items():
        (home / f"{name}.py").write_text(code)
        options += ["--plugin", home / f"{name}.py"]
    with (home / "log").open("wb") as log:
        server = Server(home, *options, env={"OPENAI_API_KEY": KEY}, stderr=log)
        yield server
        server.stop()
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def with_method(visit, method):
    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    pick(page, "Method", method)
    return page


def test_a_chat_servers_model_says_that_alpha_cannot_act_and_hides_the_key(visit, server, chat):
    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_contain_text(OPENING)
    expect(page.locator("#pc-alpha")).to_contain_text("has no effect with this model")
    expect(page.locator("#pc-alpha input[type=range]")).to_be_disabled()
    expect(page.locator(".pc-won[data-why*=RS]").first).to_be_attached()  # the last stage
    assert chat.keys == [f"Bearer {KEY}"]  # one request, and none for the cards

    chat.script.append(fault(404, f"no such model for {KEY}"))
    page.get_by_text("Steering").click()
    page.locator("#pc-prompt input").fill("Be brief.")
    page.locator("#pc-prompt input").press("Enter")
    expect(page.locator(".pc-error")).to_contain_text("no such model for [key]")
    assert chat.asked[-1]["messages"][0]["content"][1]["text"] == "Be brief."
    assert KEY not in page.content() + httpx.get(server.url + "/caption/config").text
    expect(visit("/batch").get_by_text("α (trigram penalty) has no effect")).to_be_visible()


def test_a_caller_gets_the_operators_server_and_no_other(server, chat):
    client, photo = Client(server.url + "/caption/", verbose=False), handle_file(examples()[0].path)
    record = client.predict(photo, {"alpha": 2, "terms": {"brevity": 1}}, api_name="/caption")
    assert "alpha (α) has no effect" in record["warnings"][0]
    assert record["sentences"][1]["brevity"] == pytest.approx(1 / 6)
    assert KEY not in json.dumps(record)
    for settings, cause in (
        ({"base_url": f"http://127.0.0.1:{chat.server_port}/v2"}, "unknown setting"),
        ({"model": "openai:other"}, "no such model"),
        ({"checker": "openai:other"}, "cannot be set"),
    ):
        with pytest.raises(AppError, match=cause):
            client.predict(photo, settings, api_name="/caption")


def test_a_plugins_term_and_selector_are_on_the_caption_page(visit):
    page = with_method(visit, "last")
    expect(page.locator("#pc-paragraph")).to_have_text(STAIN)
    page.locator(".pc-grid [data-why]").first.click()
    expect(page.locator(".pc-why")).to_contain_text("It came too early.")

    pick(page, "Method", "select")
    expect(page.locator(".pc-chosen th")).to_contain_text(["DS", "Brevity"])
    slide(page, "term-brevity", 1)
    expect(page.locator(".pc-warning")).to_contain_text("with the term brevity, the threshold")
    expect(page.locator("#pc-paragraph")).to_have_text(f"{OPENING} with a zebra.")
    page.get_by_role("tab", name="Score table").click()
    expect(page.locator(".pc-scores th", has_text="Brevity")).to_be_visible()


def test_a_plugins_term_metric_and_source_are_in_explore_and_compare(visit):
    page = visit("/explore?model=script&method=select&threshold=0.5")
    expect(page.get_by_role("slider", name="Brevity weight")).to_be_attached()
    choose(page, "Sweep", "Brevity weight")
    expect(page.locator(".pc-card").first).to_contain_text("brevity 0")
    settled(page)  # until then, the last sweep's charts stand beside the new ones
    expect(page.locator(".gtitle", has_text="Full stops")).to_be_visible()
    rows = csv_rows(download(page, "Download CSV", 1))
    assert [(float(row["term-brevity"]), float(row["stops"])) for row in rows[::6]] == [
        (0, 3),
        (3, 1),
    ]
    choose(page, "Paragraphs at", "brevity 3")
    expect(page.locator(".pc-warning").first).to_contain_text("out of reach")

    page = visit("/compare?systems=2&a_model=script&b_model=script&b_method=last")
    expect(page.locator("td", has_text="Full stops")).to_be_attached()
    page.get_by_role("tab", name="Paragraphs").click()
    choose(page, re.compile(r"\bIn$"), "Full stops")
    expect(page.locator(".pc-example").first).to_contain_text("Full stops -2.0")


def test_checked_marks_what_it_cut_and_what_it_doubts(visit):
    page = with_method(visit, "checked")
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_have_text(f"{OPENING}. {SPOON}")
    expect(page.locator("#pc-threshold")).to_contain_text("high says only what is sure")
    expect(page.locator("#pc-relatedness")).to_be_hidden()
    expect(page.locator(".pc-chosen th")).to_contain_text(["LS", "DS", "LP", "Truth"])
    expect(paragraph.locator(".pc-cut")).to_have_text(f"{OPENING}.")
    expect(page.locator(".pc-chosen")).to_contain_text(f"Cut back from “{OPENING} with a zebra.”")
    expect(paragraph.locator(".pc-doubtful")).to_have_count(0)
    page.locator(".pc-grid [data-why]").first.click()
    expect(page.locator(".pc-why")).to_contain_text("likelier false (Truth 0.10 against 0.95)")

    slide(page, "threshold", 0)
    expect(paragraph.locator(".pc-doubtful")).to_have_text(STAIN)
    expect(paragraph.locator(".pc-suspect")).to_have_text("purple")
    page.get_by_alt_text("Example: chelsea").click()
    expect(page.locator(".pc-warning").first).to_contain_text("even the opening is doubtful")


def test_explore_steps_through_checked(visit):
    page = visit("/explore?model=script&method=checked&view=Step+through&mml=20")
    expect(page.get_by_text(f"Chosen so far: {OPENING}.")).to_be_visible()
    expect(page.locator(".legendtext")).to_contain_text(["LS", "DS", "LP", "Truth"])
    expect(page.locator(".annotation-text", has_text="threshold")).to_be_visible()
    expect(page.get_by_text("LP at MML 20: under 1 below 20 words")).to_be_visible()
    expect(page.locator(".sankey-node", has_text="saucer").first).to_be_attached()
    expect(page.locator(".sankey-node", has_text="zebra")).to_have_count(0)  # it was cut

    page.get_by_role("tab", name="Your own text").click()
    type_in(page, "Type a sentence to get its scores", "The saucer is purple.")
    expect(page.get_by_test_id("stMetric").filter(has_text="Truth")).to_contain_text("0.40")
    expect(page.get_by_text("Score = (LS + DS) · LP · Truth^2.").first).to_be_visible()


def test_explore_shows_a_plugins_one_step_and_no_formula_of_another(visit):
    page = visit("/explore?model=script&method=last&view=Step+through")
    expect(page.get_by_text("last, in 1 step")).to_be_visible()
    expect(page.locator("tr", has_text=OPENING)).to_contain_text("It came too early.")
    expect(page.locator("tr", has_text=STAIN)).to_contain_text("✓")
    expect(page.get_by_text(re.compile("core =|Word mover|LP at"))).to_have_count(0)


def test_doubt_is_in_compare_and_the_sweeps_once_it_is_asked_for(visit):
    page = visit("/compare?systems=2&a_model=script&b_model=script&b_method=last")
    page.get_by_text("More metrics").click()
    page.get_by_text("Check against the photos").click()
    cells = page.locator("tr", has_text="Expected false (%)").locator("td")
    expect(cells.nth(2)).to_contain_text("60.0 (")  # the stain's truth is 0.4
    page = visit("/explore?model=script&method=select&check=true")
    expect(page.locator(".gtitle", has_text="Expected false (%)")).to_be_visible()
