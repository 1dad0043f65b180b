"""A command in a process of its own, which outlives whoever started it.

All that is known of it lies in its folder, under hidden names, so any process finds it again:

.console              what every attempt printed
.job/attempt.json     the latest attempt: its process and arguments
.job/progress.json    what it last reported
.job/ending.json      its exit status and error; absent while it runs, or if it was killed
.job/cancel           asks it to end, as Ctrl-C would
"""

from __future__ import annotations

import _thread
import os
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from core.support.errors import ParacapError, first_line
from core.support.storage import read_document, write_document

JOB_FILES = (".console", ".job/*")

_CHILD = "from core.support.detached import _work; _work()"
_WINDOWS_SESSION = ("CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW")  # as start_new_session
_INTERRUPTED = 130
_PAUSE = 0.3  # seconds between two reports, or two looks for a cancellation
_TAIL = 2**16  # bytes

_own: DetachedJob | None = None  # the job that this process is
_reported = 0.0


@dataclass(frozen=True)
class DetachedJob:
    folder: Path

    def _file(self, name: str) -> Path:
        return self.folder / ".job" / name

    def _read(self, name: str) -> dict[str, Any]:
        path = self._file(f"{name}.json")
        try:
            return read_document(path, "job")
        except ParacapError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                return {}
            raise

    def _write(self, name: str, **content: Any) -> None:
        write_document(self._file(f"{name}.json"), "job", content)

    def start(self, arguments: Sequence[str], module: str = "core") -> bool:
        """Run `python -m module arguments`. False, and nothing starts, if it is running already."""
        self._file("lock").parent.mkdir(parents=True, exist_ok=True)
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        with FileLock(self._file("lock")), (self.folder / ".console").open("ab") as console:
            if _is_alive(self._read("attempt")) and not self._read("ending"):
                return False
            for name in ("ending.json", "progress.json", "cancel"):
                self._file(name).unlink(missing_ok=True)
            began, offset, place = time.time(), console.tell(), str(self.folder.resolve())
            process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _CHILD, place, module, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"},
                start_new_session=True,
                creationflags=sum(getattr(subprocess, flag, 0) for flag in _WINDOWS_SESSION),
            )
            self._write(
                "attempt",
                process=process.pid,
                born=psutil.Process(process.pid).create_time(),
                place=place,
                began=began,
                offset=offset,
                arguments=list(arguments),
            )
        threading.Thread(target=process.wait, daemon=True).start()
        return True

    def cancel(self) -> None:
        """The command gets a KeyboardInterrupt, or its own handler of Ctrl-C is called."""
        if self.is_running():
            self._file("cancel").touch()

    def state(self) -> str:
        """new, running, cancelling, finished, cancelled, failed, or interrupted (killed)."""
        if not self._file("lock").parent.exists():
            return "new"
        with FileLock(self._file("lock")):  # a start may be half done
            attempt = self._read("attempt")
            is_alive, ending = _is_alive(attempt), self._read("ending")
            if ending:
                return {0: "finished", _INTERRUPTED: "cancelled"}.get(ending["status"], "failed")
            if is_alive:
                return "cancelling" if self._file("cancel").exists() else "running"
        return "interrupted" if attempt else "new"

    def is_running(self) -> bool:
        return self.state() in ("running", "cancelling")

    def began(self) -> float:
        """When the latest attempt was started, or 0."""
        return float(self._read("attempt").get("began", 0))

    def ended(self) -> float:
        """When the latest attempt ended; if that is not known, when it began."""
        return float(self._read("ending").get("time", self.began()))

    def arguments(self) -> list[str]:
        """Those of the latest attempt."""
        return list(self._read("attempt").get("arguments", ()))

    def progress(self) -> tuple[str, int, int]:
        """What, done and total, as the latest attempt last gave them to `report`."""
        last = self._read("progress")
        return last.get("what", "Starting"), last.get("done", 0), last.get("total", 0)

    def failure(self) -> str:
        """Why the latest attempt failed, or "" if it did not."""
        if self.state() == "interrupted":
            return "The process was killed, or the computer was shut down."
        return str(self._read("ending").get("error", ""))

    def output(self, latest: bool = False) -> list[str]:
        """The last lines that all attempts printed, or only the `latest` one."""
        start = self._read("attempt").get("offset", 0) if latest else 0
        with suppress(FileNotFoundError), (self.folder / ".console").open("rb") as console:
            console.seek(max(start, console.seek(0, os.SEEK_END) - _TAIL))
            return console.read().decode(errors="replace").splitlines()[-200:]
        return []


def _is_alive(attempt: dict[str, Any]) -> bool:
    """A process number is used again. Its time of birth moves with the clock, and its command
    is empty for a moment, so either one vouches for it."""
    try:
        process = psutil.Process(attempt["process"])
        return process.status() != psutil.STATUS_ZOMBIE and (
            process.create_time() == attempt["born"]
            or {_CHILD, attempt["place"]} <= set(process.cmdline())
        )
    except (KeyError, psutil.Error):
        return False


def last_message(lines: Sequence[str]) -> str:
    """A command's last word: its error, which may have several lines, or else its last line."""
    lines = [line for line in lines if line.strip()] or ["It ended without a message."]
    errors = [at for at, line in enumerate(lines) if re.match("paracap: (?!warning)", line)]
    return " ".join(lines[max(errors, default=-1) :]).removeprefix("paracap: ")


def report(what: str, done: int, total: int) -> None:
    """A `Progress` that whoever follows this process's job can read. Outside a job, nothing."""
    global _reported
    if _own and (done in (0, total) or time.monotonic() - _reported > _PAUSE):
        _reported = time.monotonic()
        _own._write("progress", what=what, done=done, total=total)


def _await_cancellation(job: DetachedJob) -> None:
    """By a file, since Windows cannot send Ctrl-C to a process without a console."""
    while not job._file("cancel").exists():
        time.sleep(_PAUSE)
    if hasattr(signal, "pthread_kill"):  # this also ends a wait
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


def _work() -> None:
    """The job's own process: run the module, and write down how it ended."""
    global _own
    _, folder, module, *sys.argv[1:] = sys.argv
    job = _own = DetachedJob(Path(folder))
    status, error = 0, ""
    with FileLock(job._file("lock")):  # until the attempt is written down
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a server may ignore it
    try:
        try:
            threading.Thread(target=_await_cancellation, args=(job,), daemon=True).start()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        if status not in (0, _INTERRUPTED):
            error = last_message(job.output(latest=True))
    except ParacapError as problem:
        status, error = 1, str(problem)
        print(error, file=sys.stderr)
    except Exception as problem:
        status, error = 1, f"{type(problem).__name__}: {first_line(problem)}"
        traceback.print_exc()
    job._write("ending", status=status, error=error, time=time.time())
    sys.exit(status)
