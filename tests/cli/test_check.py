"""The truth check's surface: `core.check`, `paracap check` and the metric `doubt`."""

import csv
import json
from pathlib import Path

import pytest

import core
from core.selection.engine import SelectionEngine
from core.sources.writer import load_writer
from core.support import limits
from tests.chat_server import MODEL, choices, fault
from tests.support import CPU, ball_photo

CAPTIONS = {
    "red": "A red ball lies there. The wall is white.",
    "green": "A ball lies there. The ball is blue.",
    "blue": "=A ball is red and yellow.",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for colour, caption in CAPTIONS.items():
        ball_photo(colour).save(f"photos/{colour}.png")
        Path(f"photos/{colour}.txt").write_text(caption)
    return Path("photos")


def test_check_gives_a_probability_for_each_sentence_from_one_pass(toy_check):
    sentences = ("a red ball", "A blue ball.", "A red ball.")
    assert core.check(ball_photo("red"), sentences) == [0.9, 0.2, 0.9]
    assert core.check(ball_photo("red"), []) == []
    assert toy_check == [["A red ball.", "A blue ball."]]


@pytest.mark.parametrize(
    ("sentences", "options", "cause"),
    [
        ("A ball.", {}, "a list, not one string"),
        (None, {}, "must be a list; got None"),
        (["A ball.", 3], {}, "sentence 2 must be text"),
        ([" . "], {}, "sentence 1 must be text with a word"),
        (["ball " * (limits.SENTENCE_WORDS + 1)], {}, "sentence 1 is longer than the limit"),
        (["A ball."] * (limits.CANDIDATE_SENTENCES + 1), {}, "more than the limit"),
        (["A ball."], {"checker": "nowhere"}, "nowhere"),
        (["A ball."], {"checker": 3}, "checker"),
    ],
)
def test_check_refuses_bad_input_before_any_work(toy_check, sentences, options, cause):
    with pytest.raises(core.ParacapError, match=cause):
        core.check(ball_photo("red"), sentences, **options)
    assert not toy_check


def test_a_transformers_model_can_be_the_checker(tiny_vlm):
    photo, name, sentences = ball_photo("red"), f"hf:{tiny_vlm}", ["A ball.", "A blue dog."]
    expected = load_writer(name, CPU).source.yes_probabilities(photo, sentences)
    assert core.check(photo, sentences, checker=name, device="cpu") == pytest.approx(expected)
    assert expected[0] != expected[1]


def test_sidecars_are_listed_from_the_most_doubtful(toy_check, paracap, folder):
    done = paracap("check", folder)
    assert done.code == 0 and len(toy_check) == 3
    assert done.out.splitlines() == [
        str(folder / "blue.png"),
        "  0.10  =A ball is red and yellow.  [red, yellow]",
        str(folder / "green.png"),
        "  0.20  The ball is blue.  [blue]",
        "Expected to be false: 40% of the sentences. Captions: 3; sentences: 5; "
        "doubtful, with a truth under 0.5: 2.",
    ]


def test_reports_hold_every_sentence_and_are_not_taken_for_captions(toy_check, paracap, folder):
    for form in ("csv", "json", "csv"):
        done = paracap("check", folder, "--format", form, "--output", folder / f"report.{form}")
        assert (done.code, done.out) == (0, "") and "40%" in done.err
    with (folder / "report.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["truth"] for row in rows] == ["0.1", "0.2", "0.9", "0.9", "0.9"]
    assert (rows[0]["claim"], rows[0]["doubtful"]) == ("'" + CAPTIONS["blue"], "red yellow")
    report = json.loads((folder / "report.json").read_text())
    assert (report["doubt"], report["sentences"], report["doubtful"]) == (pytest.approx(40), 5, 2)
    assert report["checked"][1] == {
        "image": str(folder / "green.png"),
        "caption": CAPTIONS["green"],
        "sentences": [
            {"text": "A ball lies there.", "truth": 0.9, "doubtful": []},
            {"text": "The ball is blue.", "truth": 0.2, "doubtful": ["blue"]},
        ],
    }


def test_a_missing_or_broken_photo_stops_no_other(toy_check, paracap, folder):
    (folder / "blue.png").write_bytes(b"not a photo")
    Path("tables").mkdir()
    lines = ["pic,said", "red.png,A red ball.", "gone.png,A cat.", "blue.png,A ball."]
    Path("tables/mine.csv").write_text("\n".join([*lines, "red.png,A green ball."]))
    columns = ["--image-column", "pic", "--text-column", "said"]
    done = paracap("check", "tables/mine.csv", "--photos", folder, *columns, "--format=json")
    report = json.loads(done.out)
    assert done.code == 1 and toy_check == [["A red ball.", "A green ball."]]
    assert [one["caption"] for one in report["checked"]] == ["A green ball.", "A red ball."]
    assert [Path(one["image"]).name for one in report["errors"]] == ["gone.png", "blue.png"]
    assert "gone.png: has a caption, but no photo" in done.err and "blue.png: " in done.err


def test_output_replaces_no_input_and_nothing_without_a_result(toy_check, paracap, folder):
    for target in (folder, folder / "red.txt", folder / "red.png"):
        assert paracap("check", folder, "--output", target).code == 2
    assert (folder / "red.txt").read_text() == CAPTIONS["red"]
    Path("tables").mkdir()
    Path("tables/mine.csv").write_text("image,caption\ngone.png,A cat.")
    assert paracap("check", "tables", "--output", "tables/mine.csv").code == 2
    Path("old.txt").write_text("kept")
    done = paracap("check", "tables/mine.csv", "--output", "old.txt")
    assert done.code == 1 and "no caption could be checked" in done.err
    assert Path("old.txt").read_text() == "kept" and not toy_check


def test_a_run_goes_on_with_what_is_left_or_was_edited(mock, paracap, folder, home, monkeypatch):
    def check():
        monkeypatch.setattr("core.selection.engine._engine", SelectionEngine)  # as a new process
        mock.asked.clear()
        return paracap("check", folder, "--checker", MODEL, "--base-url", mock.url, "--format=json")

    monkeypatch.delenv("OPENAI_BASE_URL")
    mock.answer, mock.script = choices("Yes"), [choices("No"), fault(404, "away")]
    first = check()
    assert first.code == 1 and "green.png" in json.loads(first.out)["errors"][0]["error"]
    (folder / "red.txt").write_text("A round ball.")
    second = check()
    assert second.code == 0 and len(mock.asked) == 3  # green's two sentences, and the new one
    assert json.loads(second.out)["doubt"] == 25 and not list(home.rglob("*.jsonl"))


def test_evaluate_expects_a_false_share_without_references(toy_check, paracap, folder):
    Path("mine.json").write_text(json.dumps(CAPTIONS))
    options = ["--photos", folder, "--format=json", "--per-image", "each.csv"]
    summary = json.loads(paracap("evaluate", "--predictions", "mine.json", *options).out)
    assert (summary["doubt"], summary["doubtful_sentences"]) == pytest.approx((40, 40))
    assert summary["intervals"]["doubt"][0] < 40 and not summary["warnings"]
    with Path("each.csv").open(encoding="utf-8-sig") as file:
        rows = {row["image_id"]: row for row in csv.DictReader(file)}
    assert rows["green"]["most_doubtful"] == "The ball is blue."
    assert core.evaluate({"red": ""}, photos=folder)["doubt"] is None


def test_evaluate_asks_the_checker_that_is_named(mock, paracap, folder, monkeypatch):
    mock.answer = choices("No")
    assert core.evaluate({"red": "A cube."}, photos=folder, checker=MODEL)["doubt"] == 100
    monkeypatch.delenv("OPENAI_BASE_URL")
    options = ["--checker", MODEL, "--base-url", mock.url, "--format=json", "--method=greedy"]
    done = paracap("evaluate", "--model", MODEL, "--photos", folder, *options)
    summary = json.loads(done.out)
    assert summary["doubt"] == 100 and f"checker:{MODEL}" in summary["signature"]
    assert mock.url not in summary["signature"] and "checker has no effect" not in done.err
