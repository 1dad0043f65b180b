import json
import shutil

import pytest

from core.support.errors import SettingError
from core.training.runs import Run
from core.training.settings import XeSettings
from core.training.tasks import train
from tests.support import CPU

ONE_EPOCH = {"preset": "quick", "changes": {"epochs": 1}}


@pytest.fixture
def start(balls, tmp_path):
    train("xe", balls.folder, tmp_path / "start", CPU, **ONE_EPOCH)
    return tmp_path / "start"


@pytest.fixture
def run(balls, start, tmp_path):
    train("xe", balls.folder, tmp_path / "run", CPU, init=str(start), **ONE_EPOCH)
    return tmp_path / "run"


def resume(run, init, **options):
    return train("xe", None, run, CPU, resume=True, init=str(init), **options)


def test_resuming_with_another_init_is_refused(run, start):
    with pytest.raises(SettingError, match="not from those of updown"):
        resume(run, "updown")
    with pytest.raises(SettingError, match="it started from a new model"):
        resume(start, run)
    with pytest.raises(SettingError, match="not from those of nowhere"):
        resume(run, "nowhere")


def test_the_init_may_move_or_go_but_not_change(run, start, tmp_path):
    assert resume(run, shutil.copytree(start, tmp_path / "moved")) == "finished"
    train("xe", None, start, CPU, resume=True, changes={"epochs": 3})
    with pytest.raises(SettingError, match="had then"):
        resume(run, start)
    shutil.rmtree(start)
    assert resume(run, start) == "finished"


def test_a_plan_without_a_digest_is_held_to_its_folder(run, start):
    plan = json.loads(Run(run).plan_file.read_text())
    del plan["init_digest"], plan["architecture"]
    Run(run).plan_file.write_text(json.dumps(plan))
    assert resume(run, start) == "finished"
    with pytest.raises(SettingError, match="it started from"):
        resume(run, "updown")


def test_a_setting_of_another_architecture_is_said_to_have_no_effect(balls, tmp_path, paracap):
    assert {"rank", "width"} & set(XeSettings.read_by("vlm")) == {"rank"}
    options = ["--preset=quick", "--epochs=1", "--rank=4", "--width=8"]
    done = paracap("train", "xe", "--data", balls.folder, "--out", tmp_path / "run", *options)
    assert done.code == 0
    assert "rank has no effect" in done.err and "width has" not in done.err
