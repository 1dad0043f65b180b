"""`python -m benchmarks.waits`: what a person waits for, in real Chromium, and the server's memory.

Needs the `test` extra, and Chromium on the PATH.
"""

from __future__ import annotations

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.default import photos
from core.settings import DEFAULT_MODEL
from workbench.examples import examples

PARACAP = [sys.executable, "-m", "core"]
_TEXT = "document.querySelector('{}')?.textContent"
# An observer, since polling would take CPU time from the work that it waits for.
_WATCH = """(selector) => {
  const text = () => document.querySelector(selector)?.textContent, before = text();
  window.changed = new Promise((resolve, reject) => {
    setTimeout(() => reject(`${selector} did not change`), 120000);
    new MutationObserver((_, observer) => text() && text() !== before && resolve(observer.disconnect()))
      .observe(document.body, {subtree: true, childList: true, characterData: true});
  });
}"""
_SETTLE = 2500  # milliseconds for the later panels, so that one wait does not run into the next


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def until_changed(page: Page, selector: str, act: Callable[[], object]) -> float:
    page.evaluate(_WATCH, selector)
    return seconds(lambda: (act(), page.evaluate("window.changed")))


def slider(page: Page, name: str, values: list[float], shown: str = ".pc-cards") -> float:
    times = []
    for value in values:
        move = partial(page.locator(f"#pc-{name} input[type=range]").fill, f"{value:g}")
        times.append(until_changed(page, shown, move))
        page.wait_for_timeout(_SETTLE)
    return median(times)


def upload(page: Page, selector: str, last: str) -> tuple[float, float]:
    """The waits for `selector` and for the paragraph, after the upload of a new photo."""
    page.locator("#pc-photo").get_by_label("Remove Image").click()
    page.get_by_text("Drop a photo").wait_for()
    began, waits = time.perf_counter(), []
    page.locator("#pc-photo input[type=file]").set_input_files(examples()[1].path)
    for shown in (selector, "#pc-paragraph"):
        page.wait_for_function(_TEXT.format(shown), polling=5)
        waits.append(time.perf_counter() - began)
    page.locator(last).first.wait_for()
    return waits[0], waits[1]


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)
        yield page


@contextmanager
def started(page: Page, *flags: str, code: Path | None = None) -> Iterator[psutil.Process]:
    """A server with an empty home, once its Caption page shows a photo."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [*PARACAP, "--no-browser", f"--port={port}", f"--home={home}", *flags],
            cwd=code,
            stderr=subprocess.PIPE,
            text=True,
        ) as server,
    ):
        try:
            next(line for line in server.stderr or () if "paracap is at" in line)
            page.goto(f"http://127.0.0.1:{port}/caption/")
            page.locator("#pc-photo img").wait_for()
            yield psutil.Process(server.pid)
        finally:
            server.kill()


@contextmanager
def serving(model: str, page: Page) -> Iterator[psutil.Process]:
    began = time.perf_counter()
    with started(page, f"--model={model}") as server:
        report(f"server start to a usable page, {model}", time.perf_counter() - began)
        page.locator("#pc-paragraph").wait_for()
        report(f"server start to its first paragraph, {model}", time.perf_counter() - began)
        yield server


def report(what: str, value: float, unit: str = "s") -> None:
    print(f"{what:58}{value:7.2f} {unit}", flush=True)


def folder(count: int, flags: list[str]) -> None:
    """The peak memory of `caption` on a folder, over its first tenth and over all of it."""
    with tempfile.TemporaryDirectory() as scratch:
        photos(Path(scratch), count)
        command = [*PARACAP, "caption", scratch, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            process, sizes = psutil.Process(run.pid), []
            for _ in range(count - 1):  # the process may be gone after its last line
                next(iter(run.stdout or ()))
                sizes.append(process.memory_info().rss / 1e9)
            run.communicate()
    for done in (count // 10, count):
        report(f"memory of `caption` in its first {done} photos", max(sizes[:done]), "GB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waits", description=__doc__)
    parser.add_argument("--folder", type=int, metavar="PHOTOS", help="a folder's memory instead")
    parser.add_argument("--candidates", type=int, help="for each photo of that folder")
    if (args := parser.parse_args()).folder:
        folder(args.folder, [f"--candidates={args.candidates}"] if args.candidates else [])
        return
    ask_help = partial(subprocess.run, [*PARACAP, "--help"], capture_output=True, check=True)
    report("paracap --help", median(seconds(ask_help) for _ in range(5)))
    with browser_page() as page:
        with serving(DEFAULT_MODEL, page) as server:
            page.wait_for_timeout(2 * _SETTLE)
            report(
                "threshold slider",
                slider(page, "threshold", [0.5, 3, 1, 2.5, 0.25], "#pc-paragraph"),
            )
            first, whole = upload(page, ".pc-draft:not(:only-child)", "#pc-paragraph")
            report(f"photo to the first streamed words, {DEFAULT_MODEL}", first)
            report(f"photo to the checked paragraph, {DEFAULT_MODEL}", whole)
            page.wait_for_timeout(2 * _SETTLE)
            report(f"memory with {DEFAULT_MODEL}", server.memory_info().rss / 1e9, "GB")
            page.goto(page.url.replace("/caption/", "/explore"))
            page.get_by_text("Paragraphs at").wait_for()
            report("memory with Explore too", server.memory_info().rss / 1e9, "GB")
        with serving("updown", page) as server:
            rated = ".pc-won[data-why*=RS]"
            page.locator(rated).first.wait_for()
            page.wait_for_timeout(_SETTLE)
            report("threshold slider, updown", slider(page, "threshold", [2.5, 1, 3, 2.4, 2.25]))
            report("MML slider, updown", slider(page, "mml", [9, 5, 11, 7, 3]))
            report("α slider, updown", slider(page, "alpha", [1, 3, 0.5, 4, 6]))
            report("photo to selected paragraph, updown", upload(page, "#pc-paragraph", rated)[0])
            report("memory with updown", server.memory_info().rss / 1e9, "GB")


if __name__ == "__main__":
    main()
