import io
import json
import os
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from core import ParacapWarning, Pipeline
from core.cli.parser import build_parser
from core.papers.report import Report, Section
from core.training.runs import Run
from tests.support import ball_photo, paragraph_of, write_ball_photos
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


def test_batch_captions_edits_and_exports(visit, tmp_path):
    for name in ("=a.jpg", "b.png"):
        ball_photo("red").save(tmp_path / name)
    (tmp_path / "bad.jpg").write_text("words")
    page = visit("/batch")
    page.locator("input[type=file]").set_input_files(
        [tmp_path / name for name in ("=a.jpg", "b.png", "bad.jpg")]
    )
    page.get_by_role("button", name="Caption 3 photos").click()
    expect(page.get_by_text("2 of 3 photos captioned")).to_be_visible()
    expect(page.locator(".pc-note", has_text="bad.jpg: not a photo")).to_be_visible()
    expect(visit("/batch").get_by_text("Caption many photos")).to_be_visible()  # another visitor

    editor = page.locator(".dvn-scroller").first
    for _ in range(2):
        editor.click(position={"x": 500, "y": 80})
    page.locator(".gdg-input").fill("=My own words.")
    rows = csv_rows(download(page, re.compile(r"(?<!Download )CSV")))  # this click ends the edit
    expect(page.get_by_text("1 edited")).to_be_visible()
    assert (rows[0]["image"], rows[0]["caption"]) == ("'=a.jpg", "'=My own words.")
    written = Pipeline("updown").caption(tmp_path / "b.png").text
    assert json.loads(download(page, "COCO"))[1] == {"image_id": "b", "caption": written}
    assert json.loads(download(page, "JSON"))[2]["error"].startswith("bad.jpg")
    assert zipfile.ZipFile(io.BytesIO(download(page, "ZIP"))).read("=a.txt") == b"=My own words.\n"


def test_batch_is_steered_and_shows_warnings(visit, tmp_path):
    ball_photo("red").save(tmp_path / "a.png")
    page = visit(f"/batch?photos=Folder&folder={tmp_path}&max_chars=12&ban=white,+red")
    page.get_by_text("Steering").click()
    expect(page.get_by_text("Prompt has no effect with this model")).to_be_visible()
    type_in(page, "Prefix", "ohwx,")
    expect(page).to_have_url(re.compile("prefix="))
    page.get_by_role("button", name="Caption 1 photo").click()
    [record] = json.loads(download(page, "JSON"))
    with pytest.warns(ParacapWarning):
        wanted = Pipeline("updown").caption(
            tmp_path / "a.png", max_chars=12, ban=["white", "red"], prefix="ohwx,"
        )
    assert record == {k: v for k, v in wanted.record().items() if k in record} | {"image": "a.png"}
    expect(page.locator(".pc-warning")).to_contain_text("cut short")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_batch_takes_a_name_that_is_not_utf_8(visit, tmp_path):
    ball_photo("red").save(tmp_path / os.fsdecode(b"caf\xe9.png"))
    page = visit(f"/batch?photos=Folder&folder={tmp_path}")
    page.get_by_role("button", name="Caption 1 photo").click()
    assert json.loads(download(page, "JSON"))[0]["image"] == "caf\ufffd.png"


def test_batch_can_be_cancelled(visit, tmp_path):
    write_ball_photos(tmp_path, 60)
    page = visit(f"/batch?photos=Folder&folder={tmp_path}")
    page.get_by_role("button", name="Caption 60 photos").click()
    expect(page.get_by_text(re.compile("of 60, about .* left"))).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text(re.compile(r"^[1-5]?\d of 60 photos captioned"))).to_be_visible()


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
