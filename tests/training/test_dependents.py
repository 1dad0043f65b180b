import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.datasets.dataset import Dataset, Item
from core.evaluation.store import CandidateStore
from core.pipeline import Pipeline
from core.support.detached import DetachedJob
from core.support.removal import remove
from core.support.storage import write_document
from core.training.dependents import DATASET_FILES, busy_with, dependents
from core.training.runs import RUN_FILES, Run, list_runs


def planned(folder, data, init=None):
    plan = {"task": "xe", "data": str(data), "init": init and str(init), "settings": {"epochs": 1}}
    write_document(Run(folder).plan_file, "run", plan)
    return Run(folder)


@pytest.fixture
def chain(home):
    """An unpacked ZIP, a data set with photos in it, and a run on that."""
    upload, data = home / "uploads/balls", home / "datasets/balls"
    Dataset(data, "test", [Item("a", "train", ["A ball."], str(upload / "a.png"), "key")]).save()
    return upload, data, planned(home / "runs/first", data)


def test_what_needs_a_folder_is_named(chain, home):
    upload, data, run = chain
    assert "The data set balls has photos there" in dependents(upload)[0]
    assert dependents(data) == ["The run first cannot be resumed without it."]
    assert dependents(home / "uploads/ball") == dependents(run.folder) == []

    second = planned(home / "runs/second", data, init=run.folder / "best")
    assert dependents(run.folder) == ["The run second cannot be resumed without it."]
    second.state_file.touch()
    assert dependents(run.folder) == []


def test_a_run_from_the_command_line_holds_itself_its_data_and_its_photos(chain):
    upload, data, run = chain
    with run.claimed():
        assert "running" in busy_with(run.folder)
        assert "The run first is reading it" in busy_with(data) == busy_with(upload)
    assert not any(map(busy_with, (upload, data, run.folder)))


def test_a_preparation_holds_its_source(chain, monkeypatch):
    upload, data, _ = chain
    monkeypatch.setattr(DetachedJob, "is_running", lambda job: job.folder == data)
    monkeypatch.setattr(DetachedJob, "arguments", lambda _: ["prepare", str(upload / "a.csv")])
    assert "balls is being prepared from it" in busy_with(upload)


def test_a_deleted_run_and_data_set_leave_nothing_even_if_watched(balls, ball_run, home):
    data = shutil.copytree(balls.folder, home / "datasets/a")
    run = Run(shutil.copytree(ball_run, home / "runs/a"))
    copy, pipeline = Dataset.open(data), Pipeline(ball_run)
    CandidateStore(copy).captions(pipeline, copy.photos("test"), pipeline.settings(method="greedy"))
    assert (list_runs(), run.status()) == ([run], "finished")
    remove(data, DATASET_FILES)
    remove(run.folder, RUN_FILES)
    assert run.status() == "interrupted"
    assert not (data.exists() or run.folder.exists() or list_runs())


def test_those_who_look_at_a_run_do_not_take_each_other_for_its_trainer(ball_run):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: Run(ball_run).status(), range(100))) == {"finished"}


def test_a_released_run_that_failed_before_its_plan_still_says_why(home):
    (folder := home / "runs/old").mkdir(parents=True)
    (folder / ".process").write_text("1")
    (folder / ".console").write_text("paracap: warning: slow\nparacap: no such data\n")
    assert [run.outcome() for run in list_runs()] == [("failed", "no such data")]
