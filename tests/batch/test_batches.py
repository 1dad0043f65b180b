"""A folder in one process: batches, loading ahead, running out of memory, and --concurrency."""

import gc
import json
import threading
import warnings
import weakref
from pathlib import Path

import pytest
import torch

from core import ParacapError, ParacapWarning, Pipeline
from core.batch import files as batch_files
from core.batch.files import caption_files
from core.formats import photos
from core.kernels.memory import Halving, is_out_of_memory
from core.models.encoders import VlmEncoder
from core.selection.engine import SelectionEngine
from core.selection.terms import Rating
from core.sources.checkpoint import CheckpointSource
from core.support.errors import ModelError
from tests.batch import fakes
from tests.batch.fakes import ENCODER, OPTIONS, SETTINGS, write_photos
from tests.chat_server import MODEL, choices, fault, load_afresh, obliging
from tests.support import CPU, needs_gpu

WAIT = 120
CUDA = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
MPS = RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GiB, max allowed: 9.07 GiB).")


ONNX = Exception("[ONNXRuntimeError] : 1 : FAIL : Failed to allocate memory for requested buffer")


def refusal():
    """The CPU allocator's own error."""
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**60, dtype=torch.uint8)
    return caught.value


@pytest.fixture
def searches(monkeypatch):
    """The photos of each search, by number. `fault` may raise for them."""

    class Searches(list):
        def fault(self, numbers):
            pass

    def write(self, subjects, *more, original=CheckpointSource.write):
        found.append([int(Path(subject.name).stem) for subject in subjects])
        found.fault(found[-1])
        return original(self, subjects, *more)

    found = Searches()
    monkeypatch.setattr(CheckpointSource, "write", write)
    return found


def records(model, count):
    pipeline = Pipeline(model, "cpu")
    files = write_photos(Path("photos"), count)
    return caption_files(pipeline, files, pipeline.settings(**SETTINGS))


def test_photos_share_searches_and_get_the_captions_that_they_get_alone(model, searches):
    found = list(records(model, 9))
    assert searches == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]
    alone = Pipeline(fakes.write_model(Path("copy")), "cpu")
    settings = alone.settings(**SETTINGS)
    for record in found:
        [own] = caption_files(alone, [(record["image"], Path(record["image"]))], settings)
        assert (own["caption"], own["sentences"]) == (record["caption"], record["sentences"])


def test_the_next_batch_loads_beside_the_model_and_no_more_is_held(model, searches, monkeypatch):
    loaded, alive, held = [threading.Event() for _ in range(24)], weakref.WeakSet(), []

    def load(source, name):
        alive.add(photo := photos.load_photo(source, name))
        loaded[int(source.stem)].set()
        return photo

    def search(numbers):
        assert all(event.wait(WAIT) for event in loaded[: numbers[-1] + 5])
        gc.collect(1)
        held.append(len(alive))

    monkeypatch.setattr(batch_files, "load_photo", load)
    searches.fault = search
    assert len(list(records(model, 24))) == 24
    assert len(held) == 6 and max(held) <= 9  # two batches, and the photo that was last finished


def test_a_warning_is_heard_while_another_thread_decodes(monkeypatch, tmp_path):
    [(_, path)] = write_photos(tmp_path, 1)

    def normalise(image):
        thread = threading.Thread(target=warnings.warn, args=("mine", ParacapWarning))
        thread.start()
        thread.join()
        return image.copy()

    monkeypatch.setattr(photos, "_normalise", normalise)
    with warnings.catch_warnings(record=True, action="always") as heard:
        photos.load_photo(path)
    assert [str(one.message) for one in heard] == ["mine"]


@pytest.mark.parametrize("error", [CUDA, MPS, ONNX, refusal(), MemoryError()], ids=type)
def test_out_of_memory_halves_the_batch_for_good(model, searches, error):
    def search(numbers):
        if len(numbers) > 2:
            raise error

    searches.fault = search
    with pytest.warns(ParacapWarning, match="with 4 photos at once; going on with 2"):
        assert all("caption" in record for record in records(model, 8))
    assert searches == [[0, 1, 2, 3], [0, 1], [2, 3], [4, 5], [6, 7]]


def test_a_photo_that_does_not_fit_alone_fails_alone(model, searches, paracap):
    def search(numbers):
        if 1 in numbers:
            raise CUDA

    searches.fault = search
    write_photos(Path("photos"), 6)
    done = paracap("caption", "photos", "--model", model, *OPTIONS, "--format=json")
    found = json.loads(done.out)
    assert done.code == 1 and ["error" in record for record in found] == [n == 1 for n in range(6)]
    assert "001.png: out of memory on cpu, even for this photo alone; lower --can" in done.err


def test_another_failure_costs_one_photo_and_leaves_the_batches_whole(model, searches):
    def search(numbers):
        if 1 in numbers:
            raise ParacapError("no")

    searches.fault = search
    assert ["error" in record for record in records(model, 8)] == [n == 1 for n in range(8)]
    assert searches[-1] == [4, 5, 6, 7]


@pytest.fixture
def passes(monkeypatch, toy_check):
    """The numbers of photos in each pass of the encoder and of the check, which has `room`."""
    found = {"encoded": [], "checked": []}

    def counted(name, function):
        def call(*given):
            found[name].append(len(given[-1]))
            if len(given[-1]) > found.get("room", 4):
                raise CUDA
            return function(*given)

        return call

    def truths(asked):
        return [[Rating(0.9) for _ in texts] for texts, _ in asked]

    monkeypatch.setattr(VlmEncoder, "encode_many", counted("encoded", fakes.encode_many))
    monkeypatch.setattr("core.selection.raters.truth_ratings", counted("checked", truths))
    return found


def test_a_folders_photos_are_encoded_and_checked_together(model, passes, paracap):
    write_photos(Path("photos"), 7)
    assert paracap("caption", "photos", "--model", model, *OPTIONS, "--method=checked").code == 0
    assert passes == {"encoded": [4, 3], "checked": [4, 3]}


@pytest.mark.parametrize(
    ("command", "stage"),
    [(["check"], "checked"), (["prepare", "--out=out", "--encoder", ENCODER], "encoded")],
)
def test_check_and_prepare_halve_their_batches_too(model, passes, paracap, command, stage):
    write_photos(Path("photos"), 8)
    passes["room"] = 0
    failed = paracap(*command, "photos", "--device=cpu")
    assert failed.code == 1 and "000.png: out of memory on cpu, even for this" in failed.err
    passes |= {"room": 2, stage: []}
    assert paracap(*command, "photos", "--device=cpu").code == 0
    assert passes[stage] == [4, 2, 2, 2, 2]


def test_only_a_lack_of_memory_counts_as_one():
    wrapped, unloadable = ParacapError("cannot be run"), ModelError("cannot be loaded")
    wrapped.__cause__ = unloadable.__cause__ = CUDA
    others = [unloadable, RuntimeError("shapes differ"), ParacapError("server: out of memory")]
    assert is_out_of_memory(wrapped) and not any(map(is_out_of_memory, others))
    with pytest.raises(ZeroDivisionError):
        Halving(lambda part: 1 / 0, CPU)([1, 2])


@needs_gpu
def test_a_gpu_gets_the_failed_batchs_memory_back():
    device, sizes = torch.device("cuda"), []
    share = torch.cuda.mem_get_info(device)[0] // 3

    def work(part):
        sizes.append(len([torch.empty(share, dtype=torch.uint8, device=device) for _ in part]))

    with pytest.warns(ParacapWarning, match="going on with 2"):
        Halving(work, device)(range(4))
    assert sizes == [2, 2]


class Crowd:
    """Answers nobody until `size` requests wait at once."""

    def __init__(self, size, answer):
        self.size, self.answer, self.now, self.most = size, answer, 0, 0
        self.lock, self.is_full = threading.Lock(), threading.Event()

    def __call__(self, body):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
            if self.now == self.size:
                self.is_full.set()
        self.is_full.wait(30)
        self.is_full.set()
        with self.lock:
            self.now -= 1
        return self.answer(body)


def by_photo(body):
    return choices(f"It takes {len(body['messages'][0]['content'][0]['image_url']['url'])} bytes.")


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (["caption", "--model", MODEL, "--method=greedy"], by_photo),
        (
            ["check", "--checker", MODEL],
            lambda body: choices("No" if "3 l" in str(body) else "Yes"),
        ),
        (
            [
                "caption",
                "--model=model",
                *OPTIONS,
                "--candidates=2",
                "--term=truth",
                "--checker",
                MODEL,
            ],
            lambda body: choices("Yes"),
        ),
    ],
    ids=["writer", "check", "checker of a caption"],
)
def test_concurrency_keeps_so_many_requests_open_and_changes_no_result(
    model, mock, paracap, monkeypatch, command, answer
):
    write_photos(Path("photos"), 7)
    mock.answer = crowd = Crowd(3, answer)
    many = paracap(*command, "photos", "--format=json", "--concurrency=3")
    assert (many.code, crowd.most) == (0, 3) and "--concurrency" not in many.err
    monkeypatch.setattr("core.sources.writer._writer", load_afresh())
    monkeypatch.setattr("core.selection.engine._engine", SelectionEngine)
    mock.answer = crowd = Crowd(1, answer)
    assert (paracap(*command, "photos", "--format=json").out, crowd.most) == (many.out, 1)


def test_a_slow_request_holds_up_no_other_and_a_failed_one_is_asked_again(model, mock, paracap):
    def last_of_all(body):
        assert others_done.wait(WAIT)
        return fault(404, "away")

    def answer(body):
        if len(mock.asked) == 6:
            others_done.set()
        return obliging(body)

    others_done = threading.Event()
    names = [name for name, _ in write_photos(Path("photos"), 6)]
    mock.script, mock.answer = [last_of_all], answer
    command = ["caption", "photos", "--model", MODEL, "--method=greedy", "--concurrency=2"]
    done = paracap(*command, "--format=json")
    assert done.code == 1 and [record["image"] for record in json.loads(done.out)] == names
    assert (paracap(*command).code, len(mock.asked)) == (0, 7)


def test_concurrency_says_where_it_has_no_effect(model, mock, paracap):
    write_photos(Path("photos"), 2)
    without, alone = "without openai:NAME", "on a single photo"
    for reason, *command in (
        (without, "caption", "photos", "--model", model, "--method=greedy", "--checker", MODEL),
        (alone, "caption", "photos/000.png", "--model", MODEL, "--method=greedy"),
        (without, "prepare", "photos", "--out=out", "--encoder", ENCODER),
    ):
        assert f"--concurrency has no effect {reason}" in paracap(*command, "--concurrency=4").err
    assert paracap("check", "photos", "--concurrency=0").code == 2
