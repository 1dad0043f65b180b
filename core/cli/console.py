"""Progress and messages on standard error, and results on standard output."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from rich import progress as bars
from rich.console import Console

from core.support.detached import report
from core.support.progress import Progress
from core.support.scratch import replacing

_LINE_SECONDS = 15
_CONTROLS = re.compile(r"[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def harmless(text: str) -> str:
    """With the codes that a terminal would obey spelled out, as JSON spells them."""
    return _CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def show(result: str, end: str = "\n") -> None:
    print(harmless(result), end=end, flush=True)


@contextmanager
def result_file(path: Path, form: str) -> Iterator[TextIO]:
    """Takes the place of `path` once the block has ended without an error."""
    # Excel reads a CSV as UTF-8 only if it has the byte-order mark.
    encoding = "utf-8-sig" if form == "csv" else "utf-8"
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        yield file


def say_record(record: dict[str, Any]) -> None:
    """A training run's validations, in one line each."""
    if record["event"] == "validation":
        figures = {
            k: v for k, v in record.items() if k not in ("event", "time", "step", "steps", "epoch")
        }
        say(
            f"epoch {record['epoch']:g}, validation: "
            + ", ".join(f"{k} {v:.3f}" for k, v in figures.items())
        )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal; in a log file, a line now and then."""
    console = Console(stderr=True)
    if not console.is_terminal:
        last = time.monotonic()

        def line(what: str, done: int, total: int) -> None:
            nonlocal last
            report(what, done, total)
            if total > 1 and time.monotonic() - last > _LINE_SECONDS:
                last = time.monotonic()
                say(f"{what}: {done}/{total}")

        yield line
        return

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    display = bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    )
    tasks: dict[str, bars.TaskID] = {}

    def bar(what: str, done: int, total: int) -> None:
        if total > 1:  # a lone photo leaves the terminal to the download's own bar
            display.start()
            if what not in tasks:
                tasks[what] = display.add_task(what)
            display.update(tasks[what], completed=done, total=total, visible=done < total)

    try:
        yield bar
    finally:
        display.stop()
