"""Training runs as ordinary commands in their own processes, which outlive the server."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import psutil

import core
from core.models.catalogue import runs_folder
from core.support import plugins
from core.support.errors import ParacapError
from core.training.runs import Run
from workbench.context import context

_CONSOLE, _PROCESS = ".console", ".process"
_WINDOWS_SESSION = (
    "CREATE_NEW_PROCESS_GROUP",
    "CREATE_NO_WINDOW",
)  # as start_new_session elsewhere


def new_folder(parent: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w. -]{0,79}", name):
        raise ParacapError(
            f"{name!r} cannot be a name: use letters, digits, spaces, dots and dashes"
        )
    return parent / name


def server_options() -> list[str]:
    """What a run takes over from this server's own command."""
    device = ["--device", context.device] if context.device else []
    return [*device, *(f"--plugin={plugin}" for plugin in plugins.loaded)]


def launch(run: Run, arguments: Sequence[str]) -> None:
    run.folder.mkdir(parents=True, exist_ok=True)
    paths = [str(Path(core.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with (run.folder / _CONSOLE).open("ab") as console:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "core", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            start_new_session=True,
            creationflags=sum(getattr(subprocess, flag, 0) for flag in _WINDOWS_SESSION),
        )
    (run.folder / _PROCESS).write_text(str(process.pid))
    threading.Thread(target=process.wait, daemon=True).start()


def _is_launched(run: Run) -> bool:
    """A process number can be used again, so its command must name this run too."""
    try:
        return str(run.folder) in psutil.Process(int((run.folder / _PROCESS).read_text())).cmdline()
    except (OSError, ValueError, psutil.Error):
        return False


def status(run: Run) -> str:
    """A run's own status, or `starting` while its process has not yet taken the folder."""
    launched, own = _is_launched(run), run.status()
    if launched and own != "running":
        ended = run.log()[-1:] and run.log()[-1]["time"] >= (run.folder / _PROCESS).stat().st_mtime
        return own if ended else "starting"
    return own if run.plan_file.exists() or own == "running" else "failed"


def console(run: Run) -> list[str]:
    path = run.folder / _CONSOLE
    return (
        path.read_text(encoding="utf-8", errors="replace").splitlines()[-200:]
        if path.exists()
        else []
    )


def list_runs() -> list[Run]:
    """The newest first."""
    runs = [Run(folder) for folder in runs_folder().glob("*") if folder.is_dir()]
    marks = {
        run: run.folder / _PROCESS if (run.folder / _PROCESS).exists() else run.plan_file
        for run in runs
    }
    return sorted(
        (run for run in runs if marks[run].exists()), key=lambda run: -marks[run].stat().st_mtime
    )
