import math
import shutil
from dataclasses import replace

import pytest

from core.datasets.dataset import Dataset
from core.support.errors import ParacapError, ParacapWarning
from core.support.storage import read_tensors
from core.training import tasks
from core.training.objective import Validation
from core.training.runs import Run
from core.training.tasks import train
from core.training.xe import CrossEntropy
from tests.support import CPU

TINY = {"width": 8, "batch_size": 24}
SCST = {"epochs": 2, "batch_size": 24, "max_tokens": 25, "alpha": 0}


def best_epoch(run):
    return read_tensors(run / "best/model.safetensors", "checkpoint")[1]["history"][-1]["epoch"]


def with_items(balls, folder, items):
    Dataset(shutil.copytree(balls.folder, folder), balls.encoder, items).save()
    return folder


@pytest.mark.parametrize("copies", [1, 3])
def test_cider_tells_paragraphs_apart_on_one_validation_paragraph(
    balls, ball_run, tmp_path, copies
):
    items = balls.split("train") + balls.split("val")[:1] * copies
    data, run = with_items(balls, tmp_path / "data", items), tmp_path / "run"
    train("scst", data, run, CPU, init=str(ball_run), changes=SCST, preset="quick")
    figures = [(r["CIDEr"], r["epoch"]) for r in Run(run).log() if r["event"] == "validation"]
    assert min(figures)[0] > 0
    assert best_epoch(run) == max(figures)[1] == Run(run).best()["epoch"]


@pytest.mark.parametrize(
    ("merits", "best"),
    [([0, 0, 0], 3), ([1, 2, 1], 2), ([math.nan] * 3, 3), ([1, math.nan, 0], 1)],
)
def test_a_tie_goes_to_the_later_epoch(balls, tmp_path, monkeypatch, merits, best):
    coming = iter(merits)
    monkeypatch.setattr(CrossEntropy, "validate", lambda _: Validation(next(coming), {"loss": 1}))
    train("xe", balls.folder, tmp_path, CPU, changes=TINY | {"epochs": 3})
    assert best_epoch(tmp_path) == best


def test_scst_says_when_its_reward_can_teach_nothing(balls, ball_run, tmp_path):
    one, options = balls.split("train")[0], {"init": str(ball_run), "changes": SCST}
    with pytest.warns(ParacapWarning, match="reward is 0"):
        train("scst", with_items(balls, tmp_path / "a", [one]), tmp_path / "b", CPU, **options)
    data = with_items(balls, tmp_path / "c", [replace(one, labelled_by="a model")])
    with pytest.raises(ParacapError, match="model-labelled"):
        train("scst", data, tmp_path / "d", CPU, **options)


def test_the_command_names_the_best_epoch(balls, tmp_path, paracap):
    said = paracap(
        "train", "xe", "--data", balls.folder, "--out", tmp_path, "--epochs=1", "--width=8"
    )
    assert "Best: epoch 1, with the lowest validation loss" in said.err


def test_of_two_commands_that_start_one_run_together_the_slower_is_refused(
    balls, tmp_path, monkeypatch
):
    planned = tasks.new_plan

    def overtaken(*arguments):
        monkeypatch.setattr(tasks, "new_plan", planned)
        train("xe", balls.folder, tmp_path, CPU, changes=TINY | {"epochs": 1})
        return planned(*arguments)

    monkeypatch.setattr(tasks, "new_plan", overtaken)
    with pytest.raises(ParacapError, match="another process"):
        train("xe", balls.folder, tmp_path, CPU, changes=TINY | {"epochs": 2})
    assert Run(tmp_path).plan()["settings"]["epochs"] == 1
