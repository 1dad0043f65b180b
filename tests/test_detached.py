import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import psutil
import pytest

from core.support.detached import DetachedJob

WORK = """
import os, sys, time
from core.support.detached import report
from core.support.errors import ParacapError
print("process", os.getpid())
if sys.argv[1] == "wait":
    report("Waiting", 0, 3)
    time.sleep(600)
if sys.argv[1] == "refuse":
    raise ParacapError("no photos")
"""


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


@pytest.fixture
def job(tmp_path, monkeypatch):
    (tmp_path / "work.py").write_text(WORK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    job = DetachedJob(tmp_path / "job")
    yield job
    job.cancel()


def test_many_starts_at_once_make_one_process_which_can_be_cancelled(job):
    assert job.state() == "new" and not job.folder.exists()
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: job.start(["wait"], "work"), range(4))) == 1
    until(lambda: job.progress() == ("Waiting", 0, 3))
    assert (job.state(), len(job.output())) == ("running", 1)
    job.cancel()
    until(lambda: not job.is_running())
    assert (job.state(), job.failure()) == ("cancelled", "")


def test_each_attempt_has_its_own_ending(job):
    for arguments, module, state, reason in (
        (["refuse"], "work", "failed", "no photos"),
        ([], "work", "failed", "IndexError: list index out of range"),
        (["--plugin=absent.py"], "core", "failed", "absent.py"),
        (["succeed"], "work", "finished", ""),
    ):
        assert job.start(arguments, module)
        until(lambda: not job.is_running())
        assert job.state() == state and job.arguments() == arguments
        assert reason in job.failure() and bool(reason) == bool(job.failure())


def test_a_killed_job_is_interrupted(job):
    job.start(["wait"], "work")
    until(job.output)
    psutil.Process(int(job.output()[0].split()[1])).kill()
    until(lambda: job.state() == "interrupted")
    assert "killed" in job.failure()


def test_a_job_leaves_the_servers_console_on_windows(monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x8000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", Mock(return_value=Mock(pid=psutil.Process().pid)))
    DetachedJob(tmp_path).start(["train"])
    assert subprocess.Popen.call_args.kwargs["creationflags"] == 0x8000200
