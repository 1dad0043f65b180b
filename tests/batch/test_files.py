import hashlib
import json
from pathlib import Path

import pytest

from core import ParacapError, Pipeline, register_source
from core.batch.files import caption_files
from core.datasets.subjects import PhotoSubject
from core.formats.photos import load_photo
from core.sources import writer
from tests.support import ball_photo

# How release 0.1.0 spelled these settings in the name of a journal.
RELEASED = (
    "Settings(method='greedy', alpha=2.0, candidates=10, temperature=0.7, top_p=1.0, seed=0, "
    "beams=3, min_tokens=0, max_tokens=175, threshold=2.25, mml=3.0, ls=True, ds=True, lp=True, "
    "relatedness=0.0, ds_mode='mean', pool='position', words=62, min_ls=0.5, min_distance=0.9, "
    "language='language', scorer='relatedness', vectors='', solver='exact')"
)


class Server:
    """A source that names each photo's width, and fails at those in `down`."""

    def __init__(self):
        self.asked, self.down = [], set()
        register_source("server")(lambda photo, request: self.answer(photo.width))

    def answer(self, width):
        self.asked.append(width)
        if width in self.down:
            raise ConnectionError("no answer")
        return [f"It is {width} wide."]

    def records(self, files, **settings):
        writer._writer.cache_clear()  # as in a new process
        pipeline = Pipeline("server", "cpu")
        return caption_files(pipeline, files, pipeline.settings(method="greedy", **settings))


@pytest.fixture
def server(registries):
    return Server()


@pytest.fixture
def files(tmp_path):
    paths = {width: tmp_path / f"{width}.png" for width in (10, 20, 30)}
    for width, path in paths.items():
        ball_photo("red").resize((width, 10)).save(path)
    return [(str(path), path) for path in paths.values()]


@pytest.mark.parametrize(("left", "asked"), [((0, 2), [10, 30]), ((0,), [10])])
def test_deleting_pending_photos_keeps_the_done_ones(server, files, home, left, asked):
    first = next(server.records(files))
    assert next(iter(list(server.records([files[at] for at in left])))) == first
    assert server.asked == asked
    assert not list(home.rglob("*.jsonl"))


def test_a_failed_photo_stops_no_other_and_alone_is_asked_for_again(server, files, home):
    server.down = {20}
    records = list(server.records(files))
    assert ["caption" in record for record in records] == [True, False, True]
    assert records[1]["error"].count(files[1][0]) == 1
    server.down = set()
    assert [r["caption"] for r in server.records(files)] == [f"It is {n}0 wide." for n in (1, 2, 3)]
    assert server.asked == [10, 20, 30, 20]
    assert not list(home.rglob("*.jsonl"))


def test_a_data_sets_failure_is_raised_after_the_other_photos(server, files):
    server.down, pipeline, done = {10}, Pipeline("server", "cpu"), []
    subjects = [PhotoSubject.of(load_photo(path), pipeline.device) for _, path in files]
    with pytest.raises(ParacapError, match=r"10\.png.*1 of 3 photos"):
        for _, texts in pipeline.batched(subjects, pipeline.settings()):
            done += texts
    assert done == ["It is 20 wide.", "It is 30 wide."]


def test_other_settings_never_get_a_stopped_runs_records(server, files):
    next(server.records(files))
    assert next(server.records(files, prefix="ohwx"))["caption"] == "ohwx It is 10 wide."


def test_a_journal_of_the_first_release_is_found(server, files, home):
    identity = ["0.1.0", "server", Pipeline("server").revision, RELEASED, [n for n, _ in files]]
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
    record = {"caption": "Old.", "settings": {"model": "server"}, "sentences": [{"text": "Old."}]}
    line = {"format": "paracap-journal", "version": 1, "key": load_photo(files[0][1]).digest}
    (home / "unfinished").mkdir(parents=True)
    Path(home, "unfinished", f"{name}.jsonl").write_text(
        json.dumps(line | {"value": record}) + "\n"
    )
    assert next(server.records(files, suffix="!"))["caption"] != "Old."
    old, new, _ = server.records(files)
    assert (old["caption"], new["caption"]) == ("Old.", "It is 20 wide.")
    assert (old.keys(), old["settings"]) == (new.keys(), new["settings"])
