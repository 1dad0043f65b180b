"""`caption`, `check` and `prepare` under the real torchrun, on this machine's loopback."""

import json
import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest

from core.datasets.dataset import Dataset
from tests.batch.fakes import ENCODER, OPTIONS, write_photos
from tests.chat_server import MODEL, choices, fault, load_afresh
from tests.support import ROOT, free_port

Node = namedtuple("Node", "code out err")


def torchrun(counts, *command, **variables):
    """A node for each count of processes. All but the first have a home of their own."""
    Path("fake.py").write_text("from tests.batch import fakes\nfakes.install()\n")
    Path("log").write_text("")
    variables |= {"PYTHONPATH": str(ROOT), "FAKE_LOG": "log", "OMP_NUM_THREADS": "1"}
    place = [f"--nnodes={len(counts)}", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    nodes = []
    for node, count in enumerate(counts):
        launcher = [
            "torch.distributed.run",
            *place,
            f"--node-rank={node}",
            f"--nproc-per-node={count}",
        ]
        home = {"PARACAP_HOME": f"home-{node}"} if node else {}
        with Path(f"out-{node}").open("w") as out, Path(f"err-{node}").open("w") as err:
            words = [*launcher, "-m", "core", *map(str, command), "--plugin=fake.py"]
            environment = os.environ | variables | home
            nodes.append(
                subprocess.Popen(
                    [sys.executable, "-m", *words], env=environment, stdout=out, stderr=err
                )
            )
    try:
        codes = [process.wait(400) for process in nodes]
    finally:
        for process in nodes:
            process.terminate()
    return [
        Node(code, Path(f"out-{node}").read_text(), Path(f"err-{node}").read_text())
        for node, code in enumerate(codes)
    ]


def encoded():
    """The ranks that encoded in the last run, and the photos."""
    lines = [line.split() for line in Path("log").read_text().splitlines()]
    return {int(rank) for rank, _ in lines}, sorted(int(photo) for _, photo in lines)


def messages(text):
    return [line for line in text.splitlines() if line.startswith("paracap:")]


@pytest.fixture
def caption(model):
    write_photos(Path("photos"), 14)
    return ["caption", "photos", "--model", model, *OPTIONS, "--format=json", "--device=cpu"]


def test_two_processes_give_the_records_messages_and_status_of_one(caption, paracap, home):
    Path("photos/005.png").write_text("no photo")  # in the second process's first batch
    caption += ["--beams=5", "--sidecars", "--overwrite"]
    [two] = torchrun([2], *caption)
    assert encoded() == ({0, 1}, [number for number in range(14) if number != 5])
    sidecar = Path("photos/006.txt").read_text()
    one = paracap(*caption)
    assert (two.code, two.out, messages(two.err)) == (1, one.out, messages(one.err))
    assert one.code == 1 and "005.png" in one.err and "beams has no effect" in one.err
    records = json.loads(two.out)
    assert len({record.get("caption") for record in records}) > 3
    assert sidecar == records[6]["caption"] + "\n"
    assert not list(home.rglob("*.jsonl"))


def test_a_wrong_call_is_said_once(caption):
    [done] = torchrun([2], *caption, "--output=photos")
    assert done.code != 0 and done.out == "" and len(messages(done.err)) == 1
    assert "--output must be a file" in done.err


def test_a_killed_run_goes_on_with_any_number_of_processes(caption, paracap, home, monkeypatch):
    whole = paracap(*caption).out
    caption += ["--output=all.json"]
    assert torchrun([2], *caption, FAKE_CRASH="13")[0].code != 0
    journals = {path: path.read_bytes() for path in home.rglob("*.jsonl")}
    kept = [
        json.loads(line)["value"]["image"] for line in journals.values() if line.endswith(b"\n")
    ]
    left = sorted(set(range(14)) - {int(Path(name).stem) for name in kept})
    assert 2 <= len(left) <= 11 and not Path("all.json").exists()

    def alone():
        monkeypatch.setenv("FAKE_LOG", "log")
        Path("log").write_text("")
        monkeypatch.setattr("core.datasets.subjects._recent", {})
        monkeypatch.setattr("core.sources.writer._writer", load_afresh())
        return [paracap(*caption)]

    for resume in (alone, lambda: torchrun([1], *caption), lambda: torchrun([1, 2], *caption)):
        for path, content in journals.items():
            path.write_bytes(content)
        assert all((node.code, node.out) == (0, "") for node in resume())
        assert (Path("all.json").read_text(), encoded()[1]) == (whole, left)
        assert not list(Path().rglob("*.jsonl"))
        Path("all.json").unlink()


def test_two_nodes_check_like_one_process(model, mock, paracap):
    def answer(body):
        question = body["messages"][0]["content"][1]["text"]
        return (
            fault(404, "away")
            if "Ball 1 " in question
            else choices("No" if "3" in question else "Yes")
        )

    write_photos(Path("photos"), 20)
    mock.answer, command = answer, ["check", "photos", "--checker", MODEL, "--format=json"]
    first, second = torchrun([1, 1], *command, "--concurrency=2")
    assert len(mock.asked) == 20
    assert (second.code, second.out, messages(second.err)) == (1, "", [])
    one = paracap(*command)
    assert len(mock.asked) == 21  # only the failed photo is asked about again
    assert (first.code, first.out, messages(first.err)) == (1, one.out, messages(one.err))
    assert json.loads(one.out)["doubtful"] == 2


def test_two_processes_prepare_like_one(model, paracap):
    write_photos(Path("photos"), 40)
    Path("photos/020.png").write_text("no photo")
    command = ["prepare", "photos", "--encoder", ENCODER, "--device=cpu", "--format=json"]
    [two] = torchrun([2], *command, "--out=two")
    assert encoded() == ({0, 1}, [number for number in range(40) if number != 20])
    assert (two.code, two.out) == (0, paracap(*command, "--out=one").out)
    assert Dataset.open(Path("two")).skipped[0][0] == "20"
    one, two = (
        {path.name: path.read_bytes() for path in Path(out).rglob("*.*")} for out in ("one", "two")
    )
    assert one == two and len(one) == 40
