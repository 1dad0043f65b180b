import os
import signal
import subprocess
import sys
import time

import pytest
import torch

from core.support.errors import ParacapError, SettingError
from core.support.storage import read_tensors
from core.training.runs import Run
from core.training.tasks import train
from core.training.xe import CrossEntropy
from tests.support import CPU, ROOT, free_port, start_paracap

CHANGES = {"epochs": 30, "width": 16, "batch_size": 5, "save_every": 3, "schedule": "linear"}
OPTIONS = [
    "--device=cpu",
    "--preset=quick",
    *(f"--{k.replace('_', '-')}={v}" for k, v in CHANGES.items()),
]


def weights(run):
    return {
        k: v
        for k, v in read_tensors(Run(run).state_file, "run")[0].items()
        if k.startswith("model/")
    }


def stop_at(run, step):
    return lambda record: record["step"] >= step and Run(run).request_stop()


@pytest.fixture(scope="module")
def unbroken(balls, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    train("xe", balls.folder, run, CPU, preset="quick", changes=CHANGES)
    return run


@pytest.mark.parametrize(
    ("how", "status"), [("SIGINT", "stopped"), ("request", "stopped"), ("SIGKILL", "interrupted")]
)
def test_a_resumed_run_ends_with_the_same_weights(balls, unbroken, tmp_path, how, status):
    run = Run(tmp_path / "run")
    process = start_paracap(
        "train",
        "xe",
        "--data",
        balls.folder,
        "--out",
        run.folder,
        *OPTIONS,
        stderr=subprocess.DEVNULL,
    )
    while len(run.log()) < 6:
        assert process.poll() is None
        time.sleep(0.01)
    assert run.status() == "running"
    run.request_stop() if how == "request" else process.send_signal(getattr(signal, how))
    assert process.wait(60) != 0
    assert run.status() == status
    with (run.folder / "log.jsonl").open("a") as log:
        log.write('{"event": "st')  # as a crash may leave it

    assert train("xe", None, run.folder, CPU, resume=True) == run.status() == "finished"
    torch.testing.assert_close(weights(run.folder), weights(unbroken), rtol=0, atol=0)
    assert (run.folder / "best/model.safetensors").read_bytes() == (
        unbroken / "best/model.safetensors"
    ).read_bytes()


def test_scst_resumes_exactly(balls, ball_run, tmp_path):
    options = {
        "init": str(ball_run),
        "preset": "quick",
        "changes": {"xe_share": 0.1, "max_tokens": 25},
    }
    train("scst", balls.folder, tmp_path / "a", CPU, **options)
    assert (
        train(
            "scst", balls.folder, tmp_path / "b", CPU, listen=stop_at(tmp_path / "b", 1), **options
        )
        == "stopped"
    )
    train("scst", balls.folder, tmp_path / "b", CPU, resume=True, **options)
    torch.testing.assert_close(weights(tmp_path / "a"), weights(tmp_path / "b"), rtol=0, atol=0)


def test_a_learning_rate_at_resume_wins_and_other_changes_are_refused(balls, tmp_path):
    run = tmp_path / "run"
    train("xe", balls.folder, run, CPU, preset="quick", changes={"epochs": 1})
    before = weights(run)
    with pytest.raises(SettingError, match="not empty"):
        train("xe", balls.folder, run, CPU)
    with pytest.raises(SettingError, match="its width is 64"):
        train("xe", None, run, CPU, resume=True, changes={"width": 8})
    train("xe", None, run, CPU, resume=True, changes={"epochs": 2, "learning_rate": 1e-9})
    assert Run(run).log()[-1]["epoch"] == 2
    torch.testing.assert_close(weights(run), before, rtol=0, atol=1e-6)


def test_a_loss_that_is_not_finite_spares_the_last_checkpoint(balls, tmp_path, monkeypatch):
    run, honest = tmp_path / "run", CrossEntropy.forward
    train("xe", balls.folder, run, CPU, preset="quick", changes={"epochs": 1})
    good = (run / "last/model.safetensors").read_bytes()
    monkeypatch.setattr(
        CrossEntropy, "forward", lambda *all_of: (honest(*all_of)[0] * torch.nan, {})
    )
    with pytest.raises(ParacapError, match="not finite"):
        train("xe", None, run, CPU, resume=True, changes={"epochs": 2})
    assert Run(run).status() == "failed"
    assert (run / "last/model.safetensors").read_bytes() == good


def test_a_run_has_one_trainer(unbroken):
    with Run(unbroken).claimed(), pytest.raises(ParacapError, match="another process"):
        train("xe", None, unbroken, CPU, resume=True)


@pytest.mark.parametrize("task", ["xe", "scst"])
def test_two_processes_train_like_one(balls, ball_run, tmp_path, paracap, task):
    # 24 examples in batches of 23: shares are uneven, and one process once has none.
    own = (
        ["--width=16", "--dropout=0"]
        if task == "xe"
        else [f"--init={ball_run}", "--max-tokens=25", "--samples=3"]
    )
    command = [
        "train",
        task,
        f"--data={balls.folder}",
        "--device=cpu",
        "--preset=quick",
        "--epochs=2",
        "--batch-size=23",
        *own,
    ]
    assert paracap(*command, "--out", tmp_path / "one").code == 0
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
        "-m",
        "core",
    ]
    subprocess.run(
        [*launcher, *command, "--out", tmp_path / "two"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        check=True,
        timeout=300,
    )
    one, two = (read_tensors(Run(tmp_path / name).state_file, "run")[0] for name in ("one", "two"))
    for name in (name for name in one if name.endswith("/exp_avg")):  # the gradients' running mean
        torch.testing.assert_close(two[name], one[name], rtol=1e-2, atol=1e-4)
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=2e-3
    )
