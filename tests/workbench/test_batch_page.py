import io
import json
import re
import shutil
import zipfile

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from core.batch import review
from core.batch.intake import captions_to_review
from core.batch.store import Batch
from core.batch.tasks import Foreman
from core.datasets.dataset import Dataset
from core.support.detached import DetachedJob
from core.support.storage import read_document
from tests.batch.support import (
    GATED,
    give,
    new_batch,
    open_gate,
    texts,
    until,
    write_numbered,
    written,
)
from tests.support import paragraph_of, write_ball_photos
from tests.workbench.support import Server, csv_rows, download, type_in

MARKUP = "<img src=x onerror=alert(1)> **bold**"


def kill_worker(batch):
    worker = psutil.Process(read_document(batch.folder / ".job/attempt.json", "job")["process"])
    worker.kill()
    until(lambda: not DetachedJob(batch.folder).is_running())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("home"), "--plugin", GATED, "--model", "gated")
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def no_worker_stays(server):
    yield
    (server.home / "gate").unlink(missing_ok=True)
    for batch in map(Batch, server.home.glob("batches/*")):
        Foreman(batch).cancel()


@pytest.fixture
def batch(server, tmp_path):
    """Fourteen paragraphs, of which the third is the most doubtful, and then the last."""
    batch = new_batch(server.home, write_numbered(tmp_path / "photos", 14))
    for number in range(1, 15):
        truth = {3: 0.1, 14: 0.3}.get(number, 0.8)
        chosen = {f"Square {number} is here.": 0.9, "It flies.": truth}
        give(batch, number, chosen, {"It is teal.": 0.95, f"It says {MARKUP}.": 0.2})
    return batch


def address(batch):
    return f"/batch?view=Review&batch={batch.folder.name}"


def field(page):
    return page.get_by_role("textbox", name="Paragraph")


def press(page, label):
    page.get_by_role("button", name=label, exact=isinstance(label, str)).click()


def export(page, label):
    page.locator("summary", has_text="Export").click()
    return download(page, label)


def test_uploads_are_steered_captioned_edited_and_exported(visit, tmp_path):
    photos = write_numbered(tmp_path, 2)
    (photos / "000.png").rename(photos / "=a.png")
    (photos / "bad.jpg").write_text("words")
    page = visit("/batch?view=New+batch&method=greedy&check=false")
    page.locator("input[type=file]").set_input_files(
        [photos / name for name in ("=a.png", "001.png", "bad.jpg")]
    )
    page.get_by_text("Steering").click()
    type_in(page, "Prefix", "ohwx,")
    expect(page).to_have_url(re.compile("prefix="))
    page.get_by_role("button", name="Caption 3 photos").dblclick()
    expect(page.get_by_text("2 of 3 paragraphs written · 0 approved · 1 failed")).to_be_visible()
    expect(field(page)).to_have_value(f"ohwx, {written(0)}")
    field(page).fill("=My own words.")
    rows = csv_rows(export(page, "CSV"))
    assert (rows[0]["image"], rows[0]["caption"]) == ("'=a.png", "'=My own words.")
    coco = json.loads(export(page, "COCO"))
    assert coco[1] == {"image_id": 1, "caption": f"ohwx, {written(1)}"}
    assert json.loads(export(page, "JSON"))[2]["error"].startswith("bad.jpg: not a photo")
    assert zipfile.ZipFile(io.BytesIO(export(page, "ZIP"))).read("=a.txt") == b"=My own words.\n"
    expect(page).to_have_url(re.compile("batch=uploads(&|$)"))


def test_edits_outlast_a_reload_another_page_and_a_mistyped_folder(visit, server, batch):
    page = visit(address(batch))
    expect(field(page)).to_have_value("Square 1 is here. It flies.")
    field(page).fill("Typed, then next.")
    field(page).press("Alt+ArrowDown")
    expect(field(page)).to_have_value("Square 2 is here. It flies.")
    field(page).fill("Typed, then reloaded.")
    page.reload()
    expect(field(page)).to_have_value("Typed, then reloaded.")
    field(page).fill("Typed, then left.")
    page.goto(server.url + "/train")
    until(lambda: texts(batch)[:2] == ["Typed, then next.", "Typed, then left."])
    page.goto(server.url + "/batch?photos=Folder&folder=/no/such/folder")
    expect(page.locator(".pc-error")).to_contain_text("no such file or folder")
    page.get_by_role("tab", name="Review").click()
    expect(field(page)).to_have_value("Typed, then left.")
    assert review.counts(batch)["conflict"] == 0


@pytest.mark.parametrize("width", [1400, 390])
def test_the_whole_paragraph_shows(visit, batch, width):
    long = " ".join(f"Sentence {n} goes on about the square." for n in range(60))
    review.save(batch, 1, long, texts(batch)[0], "ann")
    page = visit(address(batch))
    page.set_viewport_size({"width": width, "height": 800})
    expect(field(page)).to_have_value(long)
    assert field(page).evaluate("e => e.scrollHeight <= e.clientHeight + 1")
    assert field(page).evaluate("e => e.getBoundingClientRect().right <= innerWidth")


def test_review_by_keys_doubt_candidates_and_replacing(visit, batch):
    page = visit(address(batch))
    expect(page.get_by_text("1 of 14", exact=True)).to_be_visible()
    for _ in range(13):
        page.keyboard.press("ArrowRight")
    expect(page.get_by_text("14 of 14", exact=True)).to_be_visible()
    for key in ("ArrowLeft", "ArrowLeft", "a"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="✓ Approved")).to_be_visible()
    expect(field(page)).to_have_value("Square 12 is here. It flies.")

    page.get_by_label("Order", exact=True).select_option(label="Most doubtful first")
    expect(page.locator(".rv-editor .pc-doubtful")).to_have_text("It flies.")
    expect(page.locator(".rv-candidates")).to_contain_text(MARKUP)
    page.get_by_role("button", name=re.compile("^It is teal")).click()
    expect(field(page)).to_have_value("Square 3 is here. It is teal.")
    expect(page.locator(".rv-editor .pc-doubtful")).to_have_count(0)
    field(page).press("Control+Enter")
    expect(field(page)).to_have_value("Square 14 is here. It flies.")
    press(page, "Add: It is teal.")
    expect(field(page)).to_have_value("Square 14 is here. It flies. It is teal.")
    assert [row["id"] for row in batch.rows("approved")] == [3, 12]

    page.get_by_label("Find", exact=True).fill("flies")
    page.get_by_label("Replace with").fill("rests")
    press(page, "Replace in 13 paragraphs")
    expect(page.get_by_text("Replaced in 13 paragraphs.")).to_be_visible()
    assert texts(batch)[0] == "Square 1 is here. It rests."
    press(page, "Undo the replacement")
    expect(field(page)).to_have_value(re.compile("It flies"))


def test_two_visitors_who_edit_at_once_see_both_texts(visit, batch):
    ann, bob = visit(address(batch)), visit(address(batch))
    for page in (ann, bob):
        expect(field(page)).to_have_value("Square 1 is here. It flies.")
    bob.route("**/text", lambda route: route.abort())
    field(bob).fill("Bob's.")
    field(ann).fill("Ann's.")
    until(lambda: texts(batch)[0] == "Ann's.")
    bob.unroute("**/text")
    expect(bob.locator(".rv-version.pc-warning")).to_contain_text("Theirs:Ann's.")
    expect(field(bob)).to_have_value("Bob's.")
    expect(ann.locator(".rv-version.pc-warning")).to_contain_text("Bob's.")
    press(bob, "Keep the one above")
    expect(field(ann)).to_have_value("Bob's.")
    ann.get_by_text("Other versions").click()
    expect(ann.locator(".rv-version", has_text="Ann's.")).to_be_visible()


def test_txt_files_are_checked_written_again_and_become_a_training_set(visit, server, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 2)
    (photos / "1.txt").write_text("A unicorn grazes.")
    page = visit(f"/batch?work=Review+existing+captions&method=greedy&folder={photos}")
    press(page, "Open for review")
    expect(field(page)).to_have_value(paragraph_of("red"))
    press(page, "Write again")
    expect(page.locator(".rv-version")).to_contain_text("Photo 80 is drawn")
    expect(field(page)).to_have_value(paragraph_of("red"))
    press(page, "Next photo")
    expect(page.locator(".rv-editor .pc-suspect")).to_have_text("unicorn")
    field(page).fill("A ball rests.")
    press(page, "Approve")
    press(page, "Make a training set")
    expect(page.get_by_role("link", name="Train on it")).to_be_visible(timeout=400_000)
    [item] = Dataset.open(server.home / "datasets" / "balls").items
    assert (item.paragraphs, item.photo) == (["A ball rests."], str(photos / "1.png"))
    assert (photos / "1.txt").read_text() == "A unicorn grazes."
    page.locator("summary", has_text="Export").click()
    press(page, "Write .txt files beside the photos")
    expect(page.get_by_text("Wrote 1 file.")).to_be_visible()
    assert (photos / "1.txt").read_text() == "A ball rests.\n"


def test_cancel_and_kill_9_lose_nothing_of_500_photos(visit, server, tmp_path):
    photos = write_numbered(tmp_path / "many", 500)
    open_gate(server.home, 100)
    page = visit(f"/batch?photos=Folder&method=greedy&check=false&folder={photos}")
    press(page, "Caption 500 photos")
    batch, wanted = Batch(server.home / "batches" / "many"), list(map(written, range(500)))
    expect(page.get_by_text("100 of 500 paragraphs written")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text(re.compile("100 of 500 .* Cancelled"))).to_be_visible()
    open_gate(server.home, 200)
    press(page, "Go on")
    expect(page.get_by_text("200 of 500 paragraphs written")).to_be_visible()
    field(page).fill(wanted[0].replace("square", "tile"))
    wanted[0] = field(page).input_value()
    expect(page.get_by_text("Edited, saved")).to_be_visible()
    review.save(batch, 450, "Typed ahead of the worker.", None, "ann")
    wanted[449] = "Typed ahead of the worker."
    press(page, "Next photo")
    expect(field(page)).to_have_value(wanted[1])

    server.stop()  # by SIGKILL
    open_gate(server.home, 300)
    until(lambda: review.counts(batch)["written"] == 301)  # the worker needs no server
    kill_worker(batch)
    expect(page.get_by_role("dialog")).to_contain_text("Connection error")  # Streamlit's own
    page.keyboard.press("Escape")
    wanted[1] = "Typed while the server was away."
    field(page).fill(wanted[1])
    expect(page.get_by_text("Kept in this browser")).to_be_visible()
    page.goto("about:blank")
    open_gate(server.home, 500)
    server.start()
    until(lambda: not review.counts(batch)["to_write"])  # with no visitor
    page.goto(server.url + address(batch))
    expect(field(page)).to_have_value(wanted[1])
    assert [record["caption"] for record in json.loads(export(page, "JSON"))] == wanted


def test_deleting_asks_first_and_spares_the_users_photos(visit, server, tmp_path):
    photos = write_ball_photos(tmp_path / "mine", 2)
    unpacked = shutil.copytree(photos, server.home / "uploads" / "holiday-0123")
    own, other = (new_batch(server.home, f, captions_to_review) for f in (photos, unpacked))
    page = visit("/batch?view=Storage")
    dialog = page.get_by_role("dialog")
    row = page.get_by_test_id("stHorizontalBlock").filter(has_text=own.folder.name)
    row.get_by_role("button", name=re.compile(r"Delete batch \(\d.* kB\)")).click()
    expect(dialog).to_contain_text("2 of 2 paragraphs written")
    assert own.folder.exists()
    press(page, "Delete for good")
    expect(row).to_have_count(0)
    assert (own.folder.exists(), len(list(photos.iterdir()))) == (False, 4)
    expect(dialog).to_have_count(0)
    press(page, re.compile("Delete unpacked ZIP"))
    expect(dialog).to_contain_text(f"The batch {other.folder.name} loses its photos")
    press(page, "Delete for good")
    expect(page.get_by_text("holiday-0123", exact=True)).to_have_count(0)
    assert (unpacked.exists(), texts(other)[0]) == (False, paragraph_of("red"))


def test_only_the_page_changes_a_batch_and_only_the_one_that_it_shows(server, batch):
    url, edit = (
        f"{server.url}/review/{batch.folder.name}",
        {"text": "", "base": None, "author": "a", "serial": 1},
    )
    assert (
        httpx.post(f"{url}/{batch.plan.key}/paragraphs/1/text", json=edit, timeout=60).status_code
        == 403
    )
    former = httpx.post(
        f"{url}/other/paragraphs/1/text", json=edit, headers={"X-Paracap": "1"}, timeout=60
    )
    assert "was deleted" in former.json()["detail"]
    assert texts(batch)[0] == "Square 1 is here. It flies."
