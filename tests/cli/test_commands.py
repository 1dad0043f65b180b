import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from core import Pipeline
from tests.support import ROOT, ball_photo, free_port, paragraph_of, start_paracap
from workbench.examples import examples

FAST = ["--model", "updown", "--method", "greedy"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name, colour in {"007.jpg": "red", "a.jpg": "green", "a.png": "blue"}.items():
        ball_photo(colour).save(f"photos/{name}")
    return Path("photos")


def test_the_default_model_describes_a_photo(paracap):
    result = paracap("caption", examples()[1].path, "--format", "json")
    [record] = json.loads(result.out)
    assert result.code == 0
    assert "cat" in record["caption"]
    assert 5 <= len(record["caption"].split()) <= 50
    assert (record["settings"]["model"], record["settings"]["method"]) == ("brief", "checked")
    assert all(
        s["text"] in record["caption"] and s["truth"] > 0.5
        for s in record["sentences"]
        if s["selected"]
    )


def test_a_broken_file_stops_no_other(paracap, folder):
    (folder / "0 empty.jpg").touch()
    (folder / ".DS_Store").touch()
    result = paracap("caption", folder, "gone.png", *FAST, "--format", "json")
    records = json.loads(result.out)
    assert result.code == 1
    assert [(Path(r["image"]).name, "caption" in r) for r in records] == [
        ("0 empty.jpg", False),
        ("007.jpg", True),
        ("a.jpg", True),
        ("a.png", True),
        ("gone.png", False),
    ]
    messages = [line for line in result.err.splitlines() if not line.startswith("Captioning")]
    assert messages == [f"paracap: {records[i]['error']}" for i in (0, 4)]


def test_settings_in_a_record_repeat_it(paracap, folder):
    [record] = json.loads(
        paracap("caption", folder / "a.png", "--model=updown", "--seed=5", "--format=json").out
    )
    settings = record["settings"]
    assert (
        Pipeline(settings.pop("model")).caption(folder / "a.png", **settings).text
        == record["caption"]
    )


def test_sidecars_are_never_shared_or_overwritten_unasked(paracap, folder):
    (folder / "007.txt").write_text("mine")
    result = paracap("caption", folder, *FAST, "--sidecars")
    assert (result.code, (folder / "007.txt").read_text()) == (1, "mine")
    assert "--overwrite" in result.err
    assert sorted(path.name for path in folder.glob("a*.txt")) == ["a.jpg.txt", "a.png.txt"]
    assert paracap("caption", folder, *FAST, "--sidecars", "--overwrite").code == 0
    assert (folder / "007.txt").read_text() == paracap("caption", folder / "007.jpg", *FAST).out


def test_a_stopped_run_goes_on_where_it_was(paracap, folder, monkeypatch, home):
    ran, run = [], Pipeline.run

    def interrupted_once(self, subject, settings):
        ran.append(Path(subject.name).name)
        if len(ran) == 3:
            raise KeyboardInterrupt
        return run(self, subject, settings)

    monkeypatch.setattr(Pipeline, "run", interrupted_once)
    Path("out.json").write_text("earlier")
    command = ["caption", folder, *FAST, "--format=json", "--output=out.json"]
    assert (paracap(*command).code, Path("out.json").read_text()) == (130, "earlier")
    assert paracap(*command).code == 0
    assert ran == ["007.jpg", "a.jpg", "a.png", "a.png"]
    assert len(json.loads(Path("out.json").read_text())) == 3
    assert not list(home.rglob("*.jsonl"))


def test_no_output_replaces_an_input_or_good_results_with_none(paracap, folder):
    table = "id,prediction,reference\n1,,A dog runs on grass.\n2,,A cat sits on a mat.\n"
    Path("t.csv").write_text(table)
    both = ["evaluate", "--predictions=t.csv", "--references=t.csv"]
    assert paracap("caption", "typo", *FAST, "--output=t.csv").code == 1
    assert paracap(*both, "--per-image=./t.csv").code == 2
    assert Path("t.csv").read_text() == table
    assert json.loads(paracap(*both, "--format=json").out)["CIDEr"] == 0


def test_coco_ids_are_numbers_where_they_can_be_and_never_shared(paracap, folder):
    result = paracap("caption", folder / "007.jpg", folder / "a.png", *FAST, "--format=coco")
    assert [record["image_id"] for record in json.loads(result.out)] == [7, "a"]
    assert paracap("caption", folder, *FAST, "--format=coco").code == 2


def test_a_name_like_a_formula_stays_text_in_csv(paracap, folder):
    shutil.copy(folder / "a.png", "=1+1.png")
    [row] = csv.DictReader(paracap("caption", "=1+1.png", *FAST, "--format=csv").out.splitlines())
    assert row["image"] == "'=1+1.png"


def test_select_prints_one_record(paracap, tmp_path):
    lines = "A dog dog runs runs. The dog is brown.\r\n\r\nA dog runs in a park. Tall trees line a gravel path.\r\n"
    (tmp_path / "c.txt").write_text(lines, encoding="utf-8-sig", newline="")
    record = json.loads(paracap("select", tmp_path / "c.txt", "--format=json").out)
    assert record["caption"] == "A dog runs in a park. Tall trees line a gravel path."
    assert "image" not in record
    first = record["sentences"][2]
    assert (first["candidate"], first["position"], first["ds"], first["score"]) == (
        1,
        0,
        None,
        first["ls"],
    )
    assert paracap("select", tmp_path / "c.txt", "--relatedness=1").code == 2


def test_evaluate_warns_of_training_images_and_pairs_two_systems(
    paracap, balls, ball_run, scorer, tmp_path
):
    (tmp_path / "base.csv").write_text(
        "image_id;caption\n" + "".join(f"{i};{paragraph_of('pink')}\n" for i in range(8, 32))
    )
    options = [
        "--split=train",
        "--method=greedy",
        "--baseline",
        tmp_path / "base.csv",
        "--per-image",
        tmp_path / "each.csv",
    ]
    result = paracap(
        "evaluate", "--model", ball_run, "--data", balls.folder, *options, "--format=json"
    )
    summary = json.loads(result.out)
    assert "was trained on 24 of these 24 images" in result.err
    assert summary["images"] == len((tmp_path / "each.csv").read_text().splitlines()) - 1 == 24
    assert summary["paired"]["BLEU-4"]["low"] > 0
    assert "method:greedy" in summary["signature"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["caption", "a.jpg", "--alpha", "nan"], 2, "from 0 to 100"),
        (["caption", "a.jpg", "--candidates", "many"], 2, "from 1 to 100"),
        (["caption", "a.jpg", "--model", "nobody"], 1, "no such model"),
        (["caption", "a.jpg", "--device", "tpu"], 2, "not available"),
        (["caption", ROOT / "LICENSE", *FAST], 1, "not a photo"),
        (["select", "gone.txt"], 1, "gone.txt"),
        (["evaluate", "--references", "r.json"], 2, "--predictions"),
        (["train", "scst", "--data", ".", "--out", "run"], 2, "--init"),
        (["train", "xe", "--data", ".", "--out", "run"], 1, "not a prepared data set"),
    ],
)
def test_a_mistake_gets_one_line(paracap, folder, arguments, code, cause):
    result = paracap(*arguments)
    [line] = result.err.splitlines()
    assert (result.code, result.out) == (code, "")
    assert cause in line


def test_a_model_that_cannot_be_downloaded_gets_one_line(folder, tmp_path):
    offline = {
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
    }
    process = start_paracap(
        "caption", folder, *FAST, env=offline, stderr=subprocess.PIPE, text=True
    )
    [line] = process.communicate(timeout=200)[1].splitlines()
    assert process.returncode == 1
    assert "siglip2" in line
    assert "cannot be downloaded" in line


def test_help_needs_no_torch_and_the_library_no_workbench():
    check = "import sys, core.cli as c; c.build_parser().format_help(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=False).returncode == 0
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "core").rglob("*.py")]
    assert not any("from workbench" in text or "import workbench" in text for text in sources)
