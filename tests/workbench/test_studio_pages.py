import json
import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect

from core import Pipeline
from core.cli.parser import build_parser
from core.papers.report import Report, Section
from core.training.runs import Run
from tests.support import paragraph_of, write_ball_photos
from tests.workbench.support import as_file, choose, csv_rows, download, pick, type_in
from workbench.examples import examples

MARKUP = "<img src=x onerror=alert(1)> **bold**"


def test_explore_sweeps_unasked_and_a_point_gives_its_paragraphs(visit):
    page = visit("/explore?model=updown")
    expect(page.get_by_text("need reference paragraphs")).to_be_visible()
    point = page.locator(".scatterlayer").first.locator(".point").last
    point.click(force=True)
    strict = Pipeline("updown").caption(examples()[0].path, threshold=4).text
    expect(page.locator(".pc-card").first).to_have_text("threshold 4" + strict)
    rows = csv_rows(download(page, "Download CSV", 1))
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
    page.locator("textarea").fill(f"A sign says {MARKUP}.")
    page.locator("textarea").blur()
    expect(page.locator(".pc-card").first).to_contain_text(MARKUP.replace("*", ""))
    type_in(page, "Type a sentence to get its scores", "The the cup is is red.")
    expect(page.get_by_test_id("stMetric").first).to_contain_text("LS0.0")


def test_compare_opens_on_the_examples_and_scores_uploaded_files(visit, scorer):
    opened = visit("/compare?a_model=updown&b_model=updown&c_model=updown")
    expect(opened.get_by_text("Length and diversity")).to_be_visible()
    page = visit("/compare?systems=2&a_from=A+predictions+file&b_from=A+predictions+file")
    truth = {str(i): paragraph_of(f"colour{i}") for i in range(12)}
    better = truth | {"5": f"Zebras graze {MARKUP}."}
    files = [truth, dict.fromkeys(truth, "A ball lies there."), better]
    expect(page.locator("input[type=file]")).to_have_count(3)
    for index, content in enumerate(files):
        page.locator("input[type=file]").nth(index).set_input_files(
            as_file(f"{index}.json", json.dumps(content))
        )
        expect(page.get_by_text(f"{index}.json").first).to_be_attached()
    expect(page.get_by_text("left out until you upload")).to_have_count(0)
    expect(page.get_by_text("Metrics on 12 images")).to_be_visible()
    expect(page.locator("th", has_text="B − A")).to_be_attached()
    meteor = csv_rows(download(page, "Download CSV"))[0]
    assert meteor["Metric"] == "METEOR"
    assert meteor["B − A"].endswith("*")

    page.get_by_role("tab", name="Paragraphs").click()
    expect(page.locator(".pc-example").first).to_contain_text(MARKUP)  # the worst comes first
    type_in(page, "With the word", "colour7")
    expect(page.locator(".pc-example")).to_have_count(1)
    page.get_by_role("tab", name="Words").click()
    expect(page.get_by_text("1 words only in A")).to_be_visible()


def test_compare_pairs_by_file_name_and_reads_own_columns(visit):
    page = visit("/compare?systems=2&a_from=A+predictions+file&b_from=A+predictions+file")
    colours = ["red", "green", "blue"]

    def table(header, order):  # the ids only count the rows
        rows = (f"{n},{colour}.jpg,{paragraph_of(colour)}" for n, colour in enumerate(order))
        return "\n".join([header, *rows])

    inputs = page.locator("input[type=file]")
    expect(inputs).to_have_count(3)
    inputs.nth(0).set_input_files(as_file("truth.csv", table("image_id,file_name,Notiz", colours)))
    expect(page.locator(".pc-error")).to_contain_text("'Notiz'")
    type_in(page, "Text column", "Notiz")
    expect(inputs).to_have_count(3)
    inputs.nth(1).set_input_files(
        as_file("mine.csv", table("image_id,file_name,caption", colours[::-1]))
    )
    expect(page.get_by_text("Metrics on 3 images")).to_be_visible()
    bleu = next(r for r in csv_rows(download(page, "Download CSV")) if r["Metric"] == "BLEU-4")
    assert bleu["A: mine.csv"].startswith("100.0")


def test_compare_opens_a_report(visit, tmp_path):
    Report(
        "A setting.", [Section("A sweep", "A note.", [{"α": 0, "METEOR": 1.0}], ["α", "METEOR"])]
    ).save(tmp_path)
    page = visit("/compare?view=Papers'+tables")
    type_in(page, "A report's folder", str(tmp_path))
    expect(page.get_by_text("A sweep")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(1)


def test_train_prepares_starts_stops_survives_a_restart_and_resumes(visit, server, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 12)
    page = visit("/train")
    page.locator("input[type=file]").set_input_files(
        shutil.make_archive(str(photos), "zip", photos)
    )
    expect(page.get_by_text("12 images with text, 12 of them with a photo")).to_be_visible()
    page.get_by_role("button", name="Prepare", exact=True).click()
    page.get_by_role("button", name="Train on it").click()
    choose(page, "Preset", "quick")
    expect(page.get_by_test_id("stCode")).to_contain_text("--preset quick")
    type_in(page, "Epochs", "150")
    expect(page.get_by_test_id("stCode")).to_contain_text("--epochs=150")
    page.get_by_role("button", name="Start training").click()
    run = Run(server.home / "runs" / "xe-1")
    expect(page.get_by_text(re.compile("^Running"))).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert run.status() == "stopped"

    server.stop()
    server.start()
    page = visit("/train")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("xe-1 is now in every model list")).to_be_visible()
    expect(page.get_by_text("Validation loss")).to_be_visible()

    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    pick(page, "Model", "xe-1")
    expect(page.locator("#pc-paragraph")).to_contain_text("ball lies on the floor")


@pytest.mark.parametrize(
    ("task", "title"),
    [
        ("truth", "The truth check, on labelled sentences"),
        ("feedback", "A captioner, on labelled sentences"),
    ],
)
def test_train_offers_the_tasks_that_read_labels(visit, balls, tmp_path, task, title):
    (tmp_path / "labels.jsonl").touch()
    page = visit(f"/train?view=New+run&prepared={balls.folder}")
    command, start = (
        page.get_by_test_id("stCode"),
        page.get_by_role("button", name="Start training"),
    )
    choose(page, "What to train", title)
    expect(command).to_contain_text(f"paracap train {task} ")
    expect(start).to_be_disabled()
    type_in(page, "File of labels, on the server", str(tmp_path / "labels.jsonl"))
    expect(start).to_be_enabled()
    args = build_parser().parse_args(shlex.split(command.inner_text())[1:])
    assert (args.task, args.labels) == (task, str(tmp_path / "labels.jsonl"))


def test_train_offers_each_architecture_with_its_own_settings(visit):
    page = visit("/train?view=New+run")
    choose(page, "What to train", "The language discriminator")
    expect(page.get_by_text("Slips", exact=True)).to_be_visible()
    choose(page, "Start from", "A new model that knows spelling")
    expect(page.get_by_test_id("stCode")).to_contain_text("--architecture english")
    expect(page.get_by_text("Slips", exact=True)).to_have_count(0)


def test_a_failed_run_shows_why(visit, balls):
    page = visit(f"/train?view=New+run&prepared={balls.folder}&init=updown")
    type_in(page, "Name of the run", "doomed")
    expect(page.get_by_test_id("stCode")).to_contain_text("doomed")
    page.get_by_role("button", name="Start training").click()
    expect(page.locator(".pc-error")).to_contain_text("holds bottom-up features and no photos")
