"""`train truth` and `train feedback`, on a toy whose labels a tiny model can learn."""

import json
import random

import pytest
import torch

import core
from core.datasets.prepare import prepare
from core.formats.labels import Label
from core.formats.photos import load_photo
from core.models.checkpoint import load_model
from core.models.encoders import load_encoder
from core.models.vlm import Vlm
from core.selection.checker import Checker
from core.support.errors import ParacapError, SettingError
from core.training.feedback import own_paragraphs
from core.training.runs import Run
from core.training.tasks import train
from core.training.truth import platt
from tests.support import COLOURS, CPU, ball_photo, paragraph_of

TRUTH = {"epochs": 20, "batch_size": 2, "learning_rate": 0.02, "weight_decay": 0.0, "dropout": 0.1}
SENTENCES = [
    f"A {size} {thing} {verb} on the {place}."
    for size in ("big", "small")
    for thing in ("ball", "dog", "toy")
    for verb in ("lies", "sits", "rests")
    for place in ("floor", "ground", "mat")
]


def label_of(image, sentence):
    """There is always a ball and never a dog. Half of the labellers see a toy."""
    record = {"image_id": image, "sentence": sentence, "position": 0, "label": "true"}
    if "dog" in sentence:
        fix = sentence.replace("dog", "ball")
        return record | {"label": "false", "wrong": ["dog"], "correction": fix}
    return record | {"label": "false"} if "toy" in sentence and image % 2 else record


@pytest.fixture(scope="module")
def toy(tiny_vlm, tmp_path_factory):
    """The data set's folder, and the settings that both tasks need. All photos look alike."""
    folder = tmp_path_factory.mktemp("toy")
    rows = []
    for image in range(8):
        photo = ball_photo(COLOURS[0])
        photo.putpixel((0, 0), (254, 254, 254 - image))
        photo.save(folder / f"{image}.png")
        split = "train" if image < 4 else "val"
        rows.append({"image_id": image, "caption": paragraph_of("red"), "split": split})
    (folder / "captions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels = [label_of(image, sentence) for image in range(8) for sentence in SENTENCES]
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    prepare(folder / "captions.jsonl", folder / "data", CPU, encoder=f"vlm-rounded:{tiny_vlm}")
    return folder / "data", {"base": tiny_vlm, "labels": str(folder / "labels.jsonl")}


@pytest.fixture(scope="module")
def truth_run(toy, tmp_path_factory):
    run = tmp_path_factory.mktemp("truth")
    assert train("truth", toy[0], run, CPU, changes=toy[1] | TRUTH) == "finished"
    return run


def mean_truth(run, thing):
    own = [sentence for sentence in SENTENCES if thing in sentence]
    return sum(core.check(ball_photo("red"), own, checker=run)) / len(own)


def test_the_check_learns_and_is_calibrated(truth_run):
    ball, toy, dog = (mean_truth(truth_run, thing) for thing in ("ball", "toy", "dog"))
    assert ball > 0.85 and dog < 0.15 and 0.35 < toy < 0.65
    assert (ball + toy + dog) / 3 == pytest.approx(0.5, abs=0.01)  # the share of true labels


def test_the_check_names_the_wrong_word(truth_run):
    sentences = ["A big dog lies on the mat.", "A big ball lies on the mat."]
    false, true = Checker(truth_run).rate(load_photo(ball_photo("red")), sentences)
    assert "dog" in false.doubtful and true.doubtful == ()


def test_a_run_serves_as_the_checker_of_a_command(truth_run, paracap, tmp_path):
    ball_photo("red").save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("A big ball lies on the mat. A big dog lies on the mat.")
    done = paracap("check", tmp_path, "--checker", truth_run)
    assert done.code == 0 and "A big dog" in done.out and "A big ball" not in done.out


def test_a_stopped_run_resumes_to_the_same_weights_without_reading_again(
    toy, truth_run, tmp_path, monkeypatch
):
    monkeypatch.setattr("core.models.reader.Reader.read", None)
    run = Run(tmp_path / "run")

    def stop(record):
        if record["step"] >= 5:
            run.request_stop()

    assert train("truth", toy[0], run.folder, CPU, changes=toy[1] | TRUTH, listen=stop) == "stopped"
    assert train("truth", None, run.folder, CPU, resume=True) == "finished"
    for weights in ("best/model.safetensors", "last/model.safetensors"):
        assert (run.folder / weights).read_bytes() == (truth_run / weights).read_bytes()


def test_platt_finds_the_slope_and_offset_behind_the_labels():
    torch.manual_seed(0)
    logits = 3 * torch.randn(20_000)
    truths = torch.bernoulli((0.5 * logits - 1).sigmoid())
    assert platt(logits, truths).tolist() == pytest.approx([0.5, -1], abs=0.05)


@pytest.mark.parametrize("task", ["truth", "feedback"])
def test_labels_must_be_given_and_be_of_the_training_photos(toy, tmp_path, task):
    with pytest.raises(SettingError, match="needs --labels"):
        train(task, toy[0], tmp_path / "one", CPU)
    (tmp_path / "labels.jsonl").write_text(json.dumps(label_of(99, SENTENCES[0])))
    with pytest.raises(ParacapError, match="none of its images, such as 99"):
        train(
            task, toy[0], tmp_path / "two", CPU, changes={"labels": str(tmp_path / "labels.jsonl")}
        )


def test_feedback_raises_a_correction_above_its_mistake(toy, tmp_path):
    def lead(name, wrong, right):
        labels = [
            {"image_id": image, "sentence": f"A {wrong} lies here.", "label": "false"}
            | {"correction": f"A {right} lies here."}
            for image in range(4)
        ]
        (path := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, labels)))
        changes = {"labels": str(path), "epochs": 3, "learning_rate": 0.02, "paragraphs": 1}
        changes["validation_images"] = 1
        train("feedback", toy[0], tmp_path / name, CPU, changes=toy[1] | changes)
        model = load_model(tmp_path / name / "last", Vlm, CPU).eval().requires_grad_(False)
        photo = load_encoder(model.encoder, CPU).encode(ball_photo("red"))
        scores = model.score([photo], [model.tokenize(f"A {right}")])[1]
        return float(scores[model.tokenize(right)[0]] - scores[model.tokenize(wrong)[0]])

    # Whichever of the two the model favours at first.
    assert lead("ball", "dog", "ball") > 1 and lead("dog", "ball", "dog") > 1


def test_own_paragraphs_hold_only_what_is_true_and_new():
    labels = [
        Label("A dog sits on a mat.", False, ("dog",), "A cat sits on a mat.", opens=True),
        Label("A bird flies.", False, ("bird",), opens=True),
        Label("The cat sits on the mat.", True),
        Label("A lamp stands on the left.", True),
        Label("A tall plant grows nearby.", True),
    ]
    assert own_paragraphs(labels, 2, random.Random(0)) == [[labels[0], labels[4]]]
