"""The default paragraph: against the first release's default, and in a folder against one by one.

Each side is a process of its own, and waits while the other works.
"""

from __future__ import annotations

import io
import json
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import torch
from PIL import Image

from benchmarks.timing import Timing, Unavailable, agree, in_turns
from workbench.examples import examples

RELEASE = "0bac109"
HERE = Path(__file__).parent.parent
FOLDER = 64  # photos
# Reads a list of paths a line. It runs in either release; only this one is given several paths.
_WORKER = """
import json, sys
from pathlib import Path
from core import Pipeline
pipeline = Pipeline(device=sys.argv[1])
for paths in map(json.loads, sys.stdin):
    if len(paths) == 1:
        texts = [pipeline.caption(paths[0]).text]
    else:
        from core.batch.files import caption_files
        files = [(path, Path(path)) for path in paths]
        texts = [own["caption"] for own in caption_files(pipeline, files, pipeline.settings())]
    print(json.dumps(texts), flush=True)
"""


@contextmanager
def _released() -> Iterator[Path]:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE, capture_output=True)
    if archive.returncode:
        raise Unavailable(f"needs a git clone that has commit {RELEASE}")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


@contextmanager
def _worker(code: Path, device: torch.device) -> Iterator[Callable[[Sequence[Path]], list[str]]]:
    """Warmed up on the first example, which no row times."""
    command = [sys.executable, "-c", _WORKER, str(device)]
    with subprocess.Popen(
        command, cwd=code, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def caption(paths: Sequence[Path]) -> list[str]:
            assert process.stdout
            print(json.dumps(list(map(str, paths))), file=process.stdin, flush=True)
            return list(json.loads(process.stdout.readline()))

        caption([examples()[0].path])
        yield caption


def photos(folder: Path, count: int) -> list[Path]:
    """Different crops of the other examples, so that no cache knows any of them."""
    sources, paths = examples()[1:], [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        turn, which = divmod(number, len(sources))
        with Image.open(sources[which].path) as image:
            down, across = divmod(turn, 16)
            box = (4 * across, 4 * down, image.width, image.height)
            image.convert("RGB").crop(box).save(path, quality=92)
    return paths


def photo(device: torch.device) -> Timing:
    with (
        _released() as old,
        _worker(HERE, device) as ours,
        _worker(old, device) as theirs,
        tempfile.TemporaryDirectory() as folder,
    ):
        paths = photos(Path(folder), 5)
        mine, others = iter(paths), iter(paths)
        times = in_turns(lambda: ours([next(mine)]), lambda: theirs([next(others)]), 5, device)
    return *times, f"the default of {RELEASE}"


def folder(device: torch.device) -> Timing:
    """Half of the single photos go before the folder and half after it, against drift."""
    with (
        _worker(HERE, device) as together,
        _worker(HERE, device) as alone,
        tempfile.TemporaryDirectory() as scratch,
    ):
        paths, marks = photos(Path(scratch), FOLDER), [time.perf_counter()]
        singly = [text for path in paths[: FOLDER // 2] for text in alone([path])]
        marks.append(time.perf_counter())
        whole = together(paths)
        marks.append(time.perf_counter())
        singly += [text for path in paths[FOLDER // 2 :] for text in alone([path])]
        ours = marks[2] - marks[1]
        theirs = time.perf_counter() - marks[0] - ours
    agree(whole == singly or device.type != "cpu", "the paragraphs")  # a GPU rounds by its batch
    return ours / FOLDER, theirs / FOLDER, "the same photos one by one"


def start(device: torch.device) -> Timing:
    """From the command that starts the server to the paragraph of a photo, in Chromium."""
    from benchmarks.waits import browser_page, started, upload

    def once(code: Path) -> float:
        with browser_page() as page:
            began = time.perf_counter()
            with started(page, f"--device={device}", code=code):
                upload(page, "#pc-paragraph", "#pc-paragraph")
                return time.perf_counter() - began

    with _released() as old:
        for code in (HERE, old):  # compiles the code, and reads the models' files once
            with _worker(code, device):
                pass
        times = [(once(HERE), once(old)) for _ in range(3)]
    return median(t for t, _ in times), median(t for _, t in times), RELEASE
