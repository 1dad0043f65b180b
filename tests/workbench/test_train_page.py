import re
import shlex
import shutil
import time

import pytest
from playwright.sync_api import expect

from core.cli.parser import build_parser
from core.datasets.dataset import Dataset
from core.training.runs import Run
from core.training.tasks import train
from tests.support import CPU, paragraph_of, write_ball_photos
from tests.workbench.support import Server, choose, type_in

# Notes each command that the server starts, and reads a photo as its mean colour. Preparing waits
# while there is a file named hold, and an endless run waits for Stop.
PLUGIN = """
import pathlib, sys, time, types
here = pathlib.Path({folder!r})
with (here / "commands").open("a") as commands:
    print(*sys.argv[1:], file=commands)
if "--epochs=99999" in sys.argv:
    from core.training.loop import Trainer

    def update(trainer, *arguments, honest=Trainer._update):
        while not trainer.run.stop_file.exists():
            time.sleep(0.2)
        return honest(trainer, *arguments)

    Trainer._update = update
if sys.argv[1] == "prepare":
    import torch
    from core.datasets import prepare
    from core.models.features import Features

    def encode(image):
        while (here / "hold").exists():
            time.sleep(0.1)
        colour = torch.tensor(image.resize((1, 1)).getpixel((0, 0))) / 255
        return Features.of("colour", colour, colour[None])

    encoder = types.SimpleNamespace(encode_many=lambda images: list(map(encode, images)))
    prepare.load_encoder = lambda *_: encoder
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "plugin.py").write_text(PLUGIN.format(folder=str(home)))
    server = Server(home, "--model", "updown", "--plugin", home / "plugin.py")
    yield server
    server.stop()
    (home / "hold").unlink(missing_ok=True)
    for run in home.glob("runs/*"):
        Run(run).request_stop()


def until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.1)
    pytest.fail("it never happened")


def commands(server, word):
    return [line for line in (server.home / "commands").read_text().splitlines() if word in line]


def button(page, name):
    return page.get_by_role("button", name=name, exact=isinstance(name, str))


def double_click(page, name):
    """At a hand's pace: Streamlit folds two clicks in one instant into one."""
    button(page, name).click()
    page.wait_for_timeout(120)
    page.mouse.down()
    page.mouse.up()


def field(page, label):
    return page.get_by_label(label, exact=True).and_(page.locator("input"))


def stopped_run(server, name, data):
    run = Run(server.home / "runs" / name)
    changes = {"epochs": 3, "width": 8, "batch_size": 24}
    train("xe", data, run.folder, CPU, changes=changes, listen=lambda _: run.request_stop())
    return run


def test_start_takes_what_was_just_typed_and_a_double_click_starts_one_run(visit, server, balls):
    page = visit(f"/train?view=New+run&prepared={balls.folder}&preset=quick")
    field(page, "Epochs").fill("99999")
    double_click(page, "Start training")
    expect(page.get_by_text(re.compile("^Running"))).to_be_visible()
    started = commands(server, "train xe --data")
    run = Run(server.home / "runs" / "xe-1")
    assert (len(started), run.plan()["settings"]["epochs"]) == (1, 99999)

    server.stop()
    server.start()
    page = visit("/train")
    button(page, re.compile("Delete run")).click()
    expect(page.get_by_role("dialog")).to_contain_text("Stop it first")
    expect(button(page, "Delete for good")).to_have_count(0)
    page.keyboard.press("Escape")
    button(page, "Stop").click()
    expect(button(page, "Resume")).to_be_enabled()
    assert run.status() == "stopped"

    button(page, "Resume").click()
    until(lambda: any(r["event"] == "step" and r["time"] > run.job.began() for r in run.log()))
    button(page, "Stop").click()
    expect(button(page, "Resume")).to_be_enabled()
    assert (run.status(), len(commands(server, "xe-1"))) == ("stopped", 2)


def test_a_typed_value_that_is_out_of_range_starts_nothing(visit, server, balls):
    page = visit(f"/train?view=New+run&prepared={balls.folder}&preset=quick")
    type_in(page, "Name of the run", "wrong")
    expect(page.get_by_test_id("stCode")).to_contain_text("wrong")
    field(page, "Dropout").fill("7")
    button(page, "Start training").click()
    expect(page.locator(".pc-error", has_text="Nothing was started")).to_contain_text("0 to 0.95")
    assert not (server.home / "runs" / "wrong").exists()


def test_a_double_click_resumes_once_with_the_typed_rate_and_the_best_epoch_shows(
    visit, server, balls
):
    run = stopped_run(server, "paused", balls.folder)
    page, other = visit("/train?view=Runs&run=paused"), visit("/train?view=Runs&run=paused")
    expect(button(other, "Resume")).to_be_enabled()
    field(page, "Learning rate").fill("0.002")
    double_click(page, "Resume")
    until(lambda: commands(server, "paused"))
    button(other, "Resume").click()  # this page still shows the run as stopped
    expect(page.get_by_text("paused is now in every model list")).to_be_visible()
    assert len(commands(server, "paused")) == 1
    assert run.plan()["settings"]["learning_rate"] == 0.002
    best = min((r for r in run.log() if r["event"] == "validation"), key=lambda r: r["loss"])
    said = page.locator(".pc-note", has_text="Best:")
    expect(said).to_contain_text(f"Best: epoch {best['epoch']:g}, with the lowest")
    expect(page.locator(".gtitle", has_text="Validation loss")).to_be_visible()


def test_a_resume_that_fails_shows_its_own_reason(visit, server, balls, tmp_path):
    run = stopped_run(server, "orphan", shutil.copytree(balls.folder, tmp_path / "data"))
    run.record("failed", error="an older reason")
    shutil.rmtree(tmp_path / "data")
    page = visit("/train?view=Runs&run=orphan")
    expect(page.locator(".pc-error")).to_have_text("an older reason")
    button(page, "Resume").click()
    expect(page.locator(".pc-error")).to_contain_text("not a prepared data set")


def zip_with(tmp_path, **tables):
    photos = write_ball_photos(tmp_path / "balls" / "photos", 6)
    for sidecar in photos.glob("*.txt"):
        sidecar.unlink()
    for name, numbers in tables.items():
        rows = [f"{number}.png,{paragraph_of(name)}" for number in numbers]
        (photos.parent / f"{name}.csv").write_text("\n".join(["image,caption", *rows]))
    return shutil.make_archive(str(tmp_path / "balls"), "zip", tmp_path, "balls")


def test_prepare_reads_both_files_of_a_zip_and_goes_on_without_the_page(visit, server, tmp_path):
    (server.home / "hold").touch()
    page = visit("/train?view=Prepare+data")
    page.locator("input[type=file]").set_input_files(zip_with(tmp_path, train=range(5), val=[5]))
    expect(page.get_by_text("6 images with text, 6 of them with a photo")).to_be_visible()
    field(page, "Name of the data set").fill("zipped")
    double_click(page, "Prepare")
    expect(button(page, "Cancel")).to_be_visible()
    page.get_by_role("tab", name="New run").click()
    expect(button(page, "Start training")).to_be_visible()
    page.get_by_role("tab", name="Prepare data").click()
    expect(page.get_by_text("6 images with text, 6 of them with a photo")).to_be_visible()
    expect(page.get_by_text("Reading photos")).to_be_visible()

    page = visit("/train?view=Prepare+data")  # another visitor, or a reload
    expect(button(page, "Cancel")).to_be_visible()
    (server.home / "hold").unlink()
    button(page, "Train on it").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("datasets/zipped")
    dataset = Dataset.open(server.home / "datasets" / "zipped")
    assert [len(dataset.split(split)) for split in ("train", "val")] == [5, 1]
    assert len(commands(server, "zipped")) == 1


def test_one_of_a_zips_rival_caption_files_can_be_chosen(visit, tmp_path):
    page = visit("/train?view=Prepare+data")
    page.locator("input[type=file]").set_input_files(zip_with(tmp_path, old=[0], new=[0, 1]))
    expect(page.locator(".pc-error", has_text="name the file to read")).to_be_visible()
    choose(page, "Caption files to read", "balls/new.csv")
    expect(page.get_by_text("2 images with text, 2 of them with a photo")).to_be_visible()


def test_a_data_set_and_a_run_are_deleted_after_a_confirmation(visit, server, balls):
    data = shutil.copytree(balls.folder, server.home / "datasets" / "spare")
    (data / "mine.jpg").write_text("the user's own")
    run = stopped_run(server, "spare-run", data)
    page = visit("/train?view=Storage")
    delete = page.locator("[class*=datasets-spare] button")
    expect(delete).to_have_text(re.compile(r"Delete data set \(1\.\d MB\)"))
    delete.click()
    expect(page.get_by_role("dialog")).to_contain_text("spare-run cannot be resumed")
    button(page, "Keep it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert Dataset.open(data).items
    delete.click()
    button(page, "Delete for good").click()
    expect(delete).to_have_count(0)
    assert [path.name for path in data.iterdir()] == ["mine.jpg"]

    page = visit("/train?view=Runs&run=spare-run")
    button(page, re.compile("Delete run")).click()
    button(page, "Delete for good").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not run.folder.exists()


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
    command = page.get_by_test_id("stCode")
    choose(page, "What to train", title)
    expect(command).to_contain_text(f"paracap train {task} ")
    button(page, "Start training").click()
    expect(page.locator(".pc-error")).to_contain_text("file of labels")
    type_in(page, "File of labels, on the server", str(tmp_path / "labels.jsonl"))
    expect(command).to_contain_text("--labels")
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
    field(page, "Name of the run").fill("doomed")
    button(page, "Start training").click()
    expect(page.locator(".pc-error")).to_contain_text("holds bottom-up features and no photos")
    expect(page).to_have_url(re.compile("run=doomed"))
