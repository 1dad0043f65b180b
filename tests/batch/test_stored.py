import csv
import io
import json
import os
import shutil
import sys
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from core import ParacapError, load_plugin
from core.batch import exports, review
from core.batch.intake import captions_to_review, keep_uploads
from core.batch.review import View
from core.batch.store import BATCH_FILES, DATABASE, Batch, Intake, Plan, Start
from core.batch.tasks import Foreman, has_work
from core.batch.training_set import write_approved
from core.batch.worker import Worker
from core.formats.collections import read_source
from core.selection import raters
from core.settings import DEFAULT_MODEL, resolve
from core.sources.registry import source_defaults
from core.support.detached import DetachedJob
from core.support.removal import remove
from tests.batch.support import GATED, give, new_batch, texts, until, write_numbered, written
from tests.support import ball_photo, paragraph_of, write_ball_photos
from workbench.examples import examples


@pytest.fixture
def starts(registries, monkeypatch):
    """The test itself runs the worker, on the source `gated`. Gives the starts that were asked for."""
    asked = []
    monkeypatch.setattr(raters, "truth_ratings", raters.truth_ratings)  # the plugin replaces it
    monkeypatch.setattr("core.support.plugins.loaded", [])
    monkeypatch.setattr(DetachedJob, "start", lambda job, *given: asked.append(given))
    load_plugin(GATED)
    return asked


@pytest.fixture
def batch(home, tmp_path):
    return new_batch(home, write_numbered(tmp_path / "photos", 3))


def exported(batch, form, approved=False):
    return b"".join(exports.export(batch, form, approved))


def versions(batch, number):
    return {one["text"]: one["origin"] for one in review.paragraph(batch, number)["versions"]}


def test_a_batch_holds_what_the_commands_give(starts, toy_check, paracap, home, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 2)
    (photos / "bad.jpg").write_text("words")
    (lines := tmp_path / "lines.txt").write_text(paragraph_of("green"))
    batch = new_batch(home, photos, check=True, model=f"text:{lines}", suffix="In colour")
    Worker(batch).run()
    options = ["--model", f"text:{lines}", "--method=greedy", "--suffix=In colour"]
    wanted = json.loads(paracap("caption", photos, *options, "--format=json").out)
    got = json.loads(exported(batch, "json"))
    for name in ("caption", "settings", "warnings"):
        assert [one[name] for one in got[:2]] == [one[name] for one in wanted[:2]]
    assert got[2]["error"].startswith("bad.jpg: not a photo")
    red, green = (review.paragraph(batch, number) for number in (1, 2))
    assert [one["words"] for one in red["sentences"]] == [["green"], ["green"], []]
    assert (red["truth"], green["truth"]) == (0.2, 0.9)
    assert not list((home / "unfinished").iterdir())


def test_the_worker_never_replaces_what_a_person_wrote_or_approved(starts, batch):
    review.save(batch, 1, "Typed before the worker came.", None, "ann")
    Worker(batch).run()
    review.approve(batch, 2, written(1))
    for number in (1, 2, 3):
        Foreman(batch).ask("write", number)
    Worker(batch).run()
    assert texts(batch) == ["Typed before the worker came.", written(1), written(2, seed=1)]
    assert versions(batch, 1) == {written(0): "offer", written(0, seed=1): "offer"}
    assert versions(batch, 3) == {written(2): "original"}


def test_cancel_keeps_all_and_a_request_is_served_all_the_same(starts, batch):
    give(batch, 1, {"A first one.": 0.9})
    foreman = Foreman(batch)
    foreman.cancel()
    assert (foreman.wake()["state"], starts) == ("cancelled", [])
    foreman.ask("write", 3)
    Worker(batch).run()
    assert texts(batch) == ["A first one.", None, written(2)]
    foreman.resume()
    Worker(batch).run()
    assert (texts(batch)[1], len(starts), foreman.wake()["state"]) == (written(1), 2, "idle")


def test_a_worker_that_is_always_killed_is_not_started_for_ever(starts, batch, monkeypatch):
    monkeypatch.setattr(DetachedJob, "state", lambda job: "interrupted")
    monkeypatch.setattr(DetachedJob, "began", lambda job: len(starts))
    states = [Foreman(batch).wake() for _ in range(4)]
    assert [one["state"] for one in states] == ["working", "working", "failed", "failed"]
    assert "killed" in states[-1]["failure"]
    Foreman(batch).resume()
    assert len(starts) == 3


def test_two_people_editing_at_once_lose_nothing(batch):
    give(batch, 1, {"A square.": 0.9})
    with ThreadPoolExecutor() as pool:
        stands = list(
            pool.map(lambda who: review.save(batch, 1, f"{who}.", "A square.", who), "abcd")
        )
    assert sum(stands) == 1
    winner, kept = texts(batch)[0], versions(batch, 1)
    conflicts = [text for text in kept if kept[text] == "conflict"]
    assert sorted([winner, *conflicts]) == ["a.", "b.", "c.", "d."]
    assert review.counts(batch)["conflict"] == 1
    with pytest.raises(ParacapError, match="just changed"):
        review.approve(batch, 1, "A square.")
    assert review.save(batch, 1, conflicts[0], winner, "e", settle=True)
    assert (review.counts(batch)["conflict"], versions(batch, 1)[winner]) == (0, "edit")


def test_a_late_save_does_not_undo_a_newer_one(batch):
    assert review.save(batch, 1, "Second.", None, "ann", 2)
    assert review.save(batch, 1, "First.", None, "ann", 1)
    assert (texts(batch)[0], versions(batch, 1)) == ("Second.", {})


def test_truth_follows_the_text(starts, batch):
    give(batch, 1, {"A square.": 0.8, "It flies.": 0.3}, {"It is big.": 0.4, "It is teal.": 0.9})
    give(batch, 2, {"A circle.": 0.6})
    Foreman(batch).cancel()

    def order():
        return [row["id"] for row in review.page(batch, View(order="doubt"))["rows"]]

    assert order() == [1, 2, 3]
    review.save(batch, 1, "A square. It is teal. A unicorn naps.", texts(batch)[0], "ann")
    unused = [one["text"] for one in review.paragraph(batch, 1)["candidates"]]
    assert (order(), unused) == ([2, 1, 3], ["It is big.", "It flies."])
    assert review.counts(batch)["unchecked"] == 1
    Foreman(batch).ask("check", 1)
    Worker(batch).run()
    assert (order(), review.counts(batch)["unchecked"]) == ([1, 2, 3], 0)


def test_replace_takes_plain_text_and_can_be_undone(batch):
    before = ["A man (tall).", "A woman and a Man.", "A man."]
    for number, text in enumerate(before, 1):
        give(batch, number, {text: 0.9})
    assert review.page(batch, View(find="(tall"))["matches"] == 1
    assert review.page(batch, View(find="001.png"))["total"] == 1
    assert review.page(batch, View(find="Man", match_case=True))["matches"] == 1
    review.approve(batch, 3, "A man.")
    assert review.replace(batch, View("open", find="man", whole_words=True), r"\1") == 2
    assert texts(batch) == [r"A \1 (tall).", r"A woman and a \1.", "A man."]
    review.save(batch, 1, "Mine.", texts(batch)[0], "ann")
    assert (review.undo_replace(batch), texts(batch)) == (1, ["Mine.", *before[1:]])


@pytest.mark.parametrize("order", ["name", "doubt"])
def test_ten_thousand_photos_page_and_export_without_being_loaded(home, tmp_path, order):
    text = "A long paragraph. " * 50  # 9 MB in all
    rows = [Start(f"{n}.jpg", tmp_path / f"{n}.jpg", text) for n in range(10_000)]
    batch, view = new_batch(home, tmp_path, lambda _: Intake(rows)), View(order=order)
    with batch.opened(change=True) as db:
        db.execute("UPDATE paragraphs SET truth = (id * 7 % 100) / 100.0")
    wanted = sorted(range(1, 10_001), key=lambda n: n * 7 % 100 if order == "doubt" else 0)
    review.paragraph(batch, 1)
    tracemalloc.start()
    try:
        last = review.page(batch, view, before=(3, 0))
        before = review.page(batch, view, before=last["rows"][0]["key"])
        again = review.page(batch, view, after=before["rows"][-1]["key"])
        review.paragraph(batch, 9_000)
        assert review.counts(batch)["written"] == 10_000
        assert sum(map(len, exports.export(batch, "coco"))) > 9_000_000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2_000_000
    assert [row["id"] for row in before["rows"] + last["rows"]] == wanted[-2 * review.PAGE :]
    assert (again, last["offset"], last["total"]) == (last, 10_000 - review.PAGE, 10_000)


def test_txt_files_open_without_being_written_anew_and_take_the_edits(starts, home, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 4)
    (photos / "1.txt").rename(photos / "1.caption")
    (photos / "1.txt").write_text("tag, other tag")
    (photos / "3.txt").unlink()
    batch = new_batch(home, photos, captions_to_review)
    assert texts(batch) == [*map(paragraph_of, ("red", "green", "blue")), None]
    assert not has_work(batch)
    for number in (1, 2, 3, 4):
        review.save(batch, number, f"Edit {number}.", texts(batch)[number - 1], "ann")
    (photos / "2.txt").write_text("Changed in another program.")
    count, [problem] = exports.write_sidecars(batch)
    assert (count, "2.txt" in problem) == (3, True)
    assert {path.name: path.read_text() for path in photos.iterdir() if path.suffix != ".png"} == {
        "0.txt": "Edit 1.\n",
        "1.caption": "Edit 2.\n",
        "1.txt": "tag, other tag",
        "2.txt": "Changed in another program.",
        "3.txt": "Edit 4.\n",
    }
    review.save(batch, 4, "Again.", "Edit 4.", "ann")
    assert exports.write_sidecars(batch)[0] == 1


def test_an_empty_txt_file_is_a_failure_until_a_paragraph_is_typed(home, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 2)
    (photos / "1.txt").write_text("")
    batch = new_batch(home, photos, captions_to_review)
    assert review.paragraph(batch, 2)["error"] == "1.png: empty caption"
    assert batch.fact("notes") == ["Read as photos with .txt files."]
    review.save(batch, 2, "Typed.", None, "ann")
    assert review.counts(batch)["failed"] == 0
    assert exports.write_sidecars(batch) == (1, [])
    assert (photos / "1.txt").read_text() == "Typed.\n"


def test_a_caption_file_keeps_its_ids_splits_and_every_caption(starts, home, tmp_path):
    ball_photo("red").save(tmp_path / "a.png")
    (table := tmp_path / "captions.csv").write_text(
        "image_id,file_name,caption,split\n7,a.png,One.,test\n7,a.png,=Two.,test\n8,b.png,Lost.,train\n"
    )
    batch = new_batch(home, table, captions_to_review)
    assert review.paragraph(batch, 3)["error"] == "b.png: has a caption, but no photo"
    assert [one["image_id"] for one in json.loads(exported(batch, "coco"))] == [7, 7, 8]
    assert zipfile.ZipFile(io.BytesIO(exported(batch, "zip"))).read("a.txt") == b"One.\n=Two.\n"
    review.approve(batch, 2, "=Two.")
    [row] = csv.DictReader(io.StringIO(exported(batch, "csv", approved=True).decode("utf-8-sig")))
    assert row["caption"] == "'=Two."
    [entry] = read_source(write_approved(batch, tmp_path / "set")).entries
    assert (entry.photo, entry.paragraphs, entry.split) == (tmp_path / "a.png", ("=Two.",), "test")
    Foreman(batch).ask("write", 1)
    Worker(batch).run()
    assert (texts(batch)[0], list(versions(batch, 1).values())) == ("One.", ["offer"])


def test_coco_is_refused_where_two_photos_would_share_an_id(home, tmp_path):
    rows = [Start(name, None, "A ball.") for name in ("a.jpg", "a.png")]
    with pytest.raises(ParacapError, match="image_id a"):
        exports.check_form(new_batch(home, tmp_path, lambda _: Intake(rows)), "coco")


def test_uploads_go_with_their_batch_but_stay_in_its_training_set(home, tmp_path):
    photos = write_numbered(tmp_path / "photos", 2)
    with open(shutil.make_archive(str(photos), "zip", photos), "rb") as archive:
        intake = partial(keep_uploads, [("photos.zip", archive)])
        batch = Batch.create(home / "batches" / "up", Plan("gated", {}), intake)
    give(batch, 2, {"A square.": 0.9})
    review.approve(batch, 2, "A square.")
    approved = write_approved(batch, tmp_path / "set")
    remove(batch.folder, BATCH_FILES)
    [entry] = read_source(approved).entries
    assert entry.photo.read_bytes() == (photos / "001.png").read_bytes()
    assert not batch.folder.exists()
    with pytest.raises(ParacapError, match="no such batch"):
        review.save(batch, 1, "Too late.", None, "ann")


def test_a_batch_that_cannot_be_made_leaves_nothing_and_replaces_none(home, batch, tmp_path):
    with pytest.raises(ParacapError, match="holds no caption file"):
        new_batch(home, tmp_path / "photos", captions_to_review)
    with pytest.raises(ParacapError, match="a batch has this name"):
        Batch.create(batch.folder, Plan("gated", {}), lambda _: Intake([]))
    assert list((home / "batches").iterdir()) == [batch.folder]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_need_not_be_utf_8(starts, home, tmp_path):
    photos = write_numbered(tmp_path / "photos", 1)
    (photos / "000.png").rename(photos / os.fsdecode(b"caf\xe9.png"))
    Worker(batch := new_batch(home, photos)).run()
    [record] = json.loads(exported(batch, "json"))
    assert (record["image"], record["caption"]) == ("caf\ufffd.png", written(0))


def test_a_newer_or_damaged_store_is_refused_and_left_alone(batch):
    file = batch.folder / DATABASE
    batch.note(stamp={"format": "paracap-batch", "version": 2})
    before = file.read_bytes()
    with pytest.raises(ParacapError, match=r"batch format 2 is newer.*upgrade paracap"):
        review.save(batch, 1, "Mine.", None, "ann")
    assert file.read_bytes() == before
    file.write_text("words " * 100)
    with pytest.raises(ParacapError, match="cannot use this batch"):
        review.counts(batch)


def test_a_batch_with_the_default_model(home, tmp_path):
    rows = [Start(example.path.name, example.path) for example in examples()[:2]]
    plan = Plan(DEFAULT_MODEL, resolve(source_defaults(DEFAULT_MODEL), {}).as_dict())
    batch = Batch.create(home / "batches" / "default", plan, lambda _: Intake(rows))
    foreman = Foreman(batch)
    try:
        until(lambda: foreman.wake()["state"] != "working", 1800)
    finally:
        foreman.job.cancel()
    assert foreman.wake() == {"state": "idle", "failure": ""}
    for number, subject in ((1, ("cup", "coffee")), (2, ("cat", "kitten"))):
        shown = review.paragraph(batch, number)
        assert any(word in shown["text"].lower() for word in subject)
        assert shown["candidates"]
        assert all(0 <= one["truth"] <= 1 for one in shown["sentences"] + shown["candidates"])
