import random
import shutil
from statistics import fmean

import pytest
import torch

from core.datasets.dataset import Dataset
from core.datasets.prepare import prepare
from core.decoding.choosers import Sampler
from core.decoding.search import Filters, search
from core.evaluation.store import CandidateStore
from core.pipeline import Pipeline
from core.training import scst
from core.training.labelling import label
from core.training.language import repeat_word, slip, swap_words
from core.training.runs import Run
from core.training.tasks import train
from core.training.twins import TwinMaker
from tests.support import (
    COLOURS,
    CPU,
    ball_photo,
    needs_gpu,
    paragraph_of,
    random_features,
    tiny_updown,
    write_ball_photos,
)


def captions_of(run, dataset, device="cpu"):
    pipeline = Pipeline(run, device)
    return CandidateStore(dataset).captions(
        pipeline, dataset.photos("test"), pipeline.settings(method="greedy", alpha=0)
    )


def test_a_tiny_model_learns_a_tiny_data_set(ball_run, balls):
    assert captions_of(ball_run, balls) == {
        str(i): paragraph_of(COLOURS[i % 4]) for i in range(4, 8)
    }


@pytest.mark.parametrize("option", ["rounded", "collocations"])
def test_it_learns_it_with_an_option_of_updown_too(balls, tmp_path, option):
    changes = {"epochs": 30, "batch_size": 8, option: True}
    train("xe", balls.folder, tmp_path / "xe", CPU, preset="quick", changes=changes)
    assert getattr(Pipeline(tmp_path / "xe").model.config, option)
    assert captions_of(tmp_path / "xe", balls) == {
        str(i): paragraph_of(COLOURS[i % 4]) for i in range(4, 8)
    }


@needs_gpu
def test_it_learns_on_a_gpu_with_mixed_precision(balls, tmp_path):
    train(
        "xe",
        balls.folder,
        tmp_path / "xe",
        torch.device("cuda"),
        preset="quick",
        changes={"epochs": 30, "batch_size": 8},
    )
    train(
        "scst",
        balls.folder,
        tmp_path / "scst",
        torch.device("cuda"),
        preset="quick",
        init=str(tmp_path / "xe"),
    )
    assert captions_of(tmp_path / "scst", balls, "cuda")["4"].startswith("A red ball")


@pytest.mark.parametrize("filters", [Filters(max_tokens=30), Filters(2, 0.7, max_tokens=30)])
def test_a_sample_is_scored_under_the_distribution_that_drew_it(filters):
    model, features = tiny_updown(), random_features(16)
    with torch.no_grad():
        model.word_bias[:4] = torch.tensor([-1.0, 5, 2, 2])  # unbanned, the unknown word would lead
    samples = search(model, features, Sampler([(0, row) for row in range(16)], 30), filters)
    assert not any(1 in sample.tokens for sample in samples)
    scored = scst.sample_log_probs(model, features, [sample.tokens for sample in samples], filters)
    assert scored.tolist() == pytest.approx([sample.log_prob for sample in samples], abs=1e-3)


def test_the_mean_baseline_leaves_out_the_sample_itself():
    assert scst.advantages(torch.tensor([[1.0, 2, 6]]), None).tolist() == [[-3, -1.5, 4.5]]


@pytest.fixture(scope="module")
def half_trained(balls, tmp_path_factory):
    run = tmp_path_factory.mktemp("half-trained")
    train(
        "xe",
        balls.folder,
        run,
        CPU,
        preset="quick",
        changes={"epochs": 8, "width": 32, "batch_size": 8},
    )
    return str(run)


@pytest.mark.parametrize(("baseline", "sign"), [("greedy", 1), ("mean", 1), ("greedy", -1)])
def test_scst_raises_the_reward_and_lowers_it_with_the_sign_flipped(
    balls, half_trained, tmp_path, monkeypatch, baseline, sign
):
    honest = scst.advantages
    monkeypatch.setattr(scst, "advantages", lambda *both: sign * honest(*both))
    changes = {
        "epochs": 12,
        "batch_size": 8,
        "samples": 4,
        "learning_rate": 2e-3,
        "baseline": baseline,
        "max_tokens": 30,
    }
    train(
        "scst",
        balls.folder,
        tmp_path / "run",
        CPU,
        init=half_trained,
        preset="quick",
        changes=changes,
    )
    rewards = [
        record["reward"] for record in Run(tmp_path / "run").log() if record["event"] == "step"
    ]
    assert sign * (fmean(rewards[-3:]) - rewards[0]) > 0.25 * rewards[0]


@pytest.mark.parametrize("damage", [repeat_word, swap_words, slip])
def test_damage_always_changes_the_sentence(damage):
    words = "the dog and the dog run .".split()
    assert all(damage(words, random.Random(seed))[0] != words for seed in range(200))


def test_a_twin_changes_one_word_to_one_that_the_paragraph_lacks():
    maker = TwinMaker(["orange " * 1000 + "white " * 5000])
    twin = maker.twin("It is a red one.", "It is a red one. The wall is white.", random.Random(0))
    assert (twin.false, twin.kind) == ("It is an orange one.", "colour")
    assert maker.twin("It is nice.", "", random.Random(0)) is None


@pytest.fixture(scope="module")
def photo_data(tmp_path_factory):
    """Six photos, a paragraph that stands in for a seventh, and two photos without text."""
    folder = tmp_path_factory.mktemp("photo-data")
    write_ball_photos(folder / "photos", 6)
    rows = [f"{index}.png,{paragraph_of(COLOURS[index % 4])}" for index in range(7)]
    (folder / "photos" / "captions.csv").write_text("\n".join(["image,caption", *rows]))
    (folder / "more").mkdir()
    for colour in ("pink", "black"):
        ball_photo(colour).save(folder / "more" / f"{colour}.png")
    return prepare(
        folder / "photos" / "captions.csv",
        folder / "out",
        CPU,
        stand_ins=True,
        unlabelled=folder / "more",
    )


def test_stand_ins_and_matched_photos_train(photo_data, tmp_path):
    train("xe", photo_data.folder, tmp_path / "xe", CPU, preset="quick", changes={"epochs": 30})
    changes = {"neighbours": 2, "xe_share": 0.1, "batch_size": 1, "epochs": 1}
    train(
        "scst",
        photo_data.folder,
        tmp_path / "scst",
        CPU,
        init=str(tmp_path / "xe"),
        preset="quick",
        changes=changes,
    )
    assert Run(tmp_path / "scst").log()[-1]["steps"] == 4 + 2  # every real photo, and no stand-in
    pipeline = Pipeline(tmp_path / "scst", "cpu")
    assert pipeline.model.config.bank_size == 1
    assert "ball" in pipeline.caption(ball_photo("red"), method="greedy").text


def test_model_labelled_paragraphs_join_the_train_split_and_say_so(photo_data, tmp_path):
    copy = Dataset.open(shutil.copytree(photo_data.folder, tmp_path / "copy"))
    label(copy, Pipeline("updown-xe", "cpu"), limit=1)
    [added] = [item for item in Dataset.open(copy.folder).split("train") if item.labelled_by]
    assert (added.id, added.labelled_by, len(added.paragraphs)) == ("black.png", "updown-xe", 1)


def test_a_vision_language_model_trains_with_xe_then_scst(photo_data, tiny_vlm, tmp_path):
    changes = {
        "architecture": "vlm",
        "base": tiny_vlm,
        "epochs": 3,
        "learning_rate": 0.02,
        "schedule": "constant",
    }
    train("xe", photo_data.folder, tmp_path / "xe", CPU, changes=changes)
    losses = [
        record["loss"] for record in Run(tmp_path / "xe").log() if record["event"] == "validation"
    ]
    assert losses[-1] < losses[0]
    changes = {"max_tokens": 6, "samples": 2, "xe_share": 0.5, "learning_rate": 0.01}
    train(
        "scst",
        photo_data.folder,
        tmp_path / "scst",
        CPU,
        init=str(tmp_path / "xe"),
        changes=changes,
    )
    before, after = (Pipeline(tmp_path / name, "cpu") for name in ("xe", "scst"))
    assert any(
        not torch.equal(w, before.model.own_weights()[n])
        for n, w in after.model.own_weights().items()
    )
    assert all(
        word.attention is None
        for word in after.caption(ball_photo("red"), method="beam", max_tokens=6).words
    )


def best_validation(run, figure):
    return max(record[figure] for record in Run(run).log() if record["event"] == "validation")


def test_the_discriminator_learns(balls, tmp_path):
    changes = {"epochs": 60, "learning_rate": 3e-3, "batch_size": 8, "dropout": 0}
    train("language", balls.folder, tmp_path / "run", CPU, preset="quick", changes=changes)
    assert best_validation(tmp_path / "run", "accuracy") >= 90


def test_the_relatedness_scorer_learns(photo_data, tmp_path):
    train("relatedness", photo_data.folder, tmp_path / "run", CPU, preset="quick")
    assert best_validation(tmp_path / "run", "twins") == 100
