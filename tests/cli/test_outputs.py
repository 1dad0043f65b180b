"""What commands write, and the machines that they write it on."""

import csv
import io
import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from pathlib import Path

import pytest

from core.cli import caption, main
from core.datasets.dataset import Dataset
from tests.support import ball_photo, start_paracap, write_bottom_up

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and locales")
CAPTION = ["caption", "--model=updown", "--method=greedy"]


@pytest.fixture(autouse=True)
def every_photo_is_a_ball(tmp_path, monkeypatch):
    def records(pipeline, files, *more):
        return ({"image": name, "caption": "A ball.", "warnings": []} for name, _ in files)

    monkeypatch.setattr(caption, "caption_files", records)
    monkeypatch.chdir(tmp_path)
    ball_photo("red").save("a.png")


@posix
def test_output_goes_through_a_link_or_a_pipe(paracap):
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    assert paracap(*CAPTION, "a.png", "--output=link").code == 0
    assert Path("link").is_symlink()
    assert Path("private").read_text() == "A ball.\n"
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(Path("pipe").read_text)
        paracap(*CAPTION, "a.png", "--output=pipe")
    assert heard.result() == "A ball.\n"


@pytest.mark.parametrize("form", ["text", "csv", "json"])
def test_escape_codes_in_a_name_never_reach_the_terminal(paracap, form):
    name = "\x1b]0;title\x07\x9b2J.png"
    shown = paracap(*CAPTION, "a.png", name, f"--format={form}").out
    assert "\\u001b]0;title\\u0007\\u009b2J.png" in shown
    assert form != "json" or json.loads(shown)[1]["image"] == name
    assert "\\u001b]0;title" in paracap("select", name).err


def test_csv_lines_end_once_where_the_console_adds_carriage_returns(monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252", newline="\r\n"))
    main([*CAPTION, "a.png", "--format=csv"])
    text = written.getvalue().decode()
    assert (text.count("\r"), len(list(csv.reader(text.splitlines())))) == (2, 2)


@posix
def test_accented_names_in_an_ascii_locale(tmp_path):
    features = write_bottom_up(tmp_path / "données", 1) / "features"
    (features / "0.npz").rename(features / "café.npz")
    Path("t.csv").write_text("image,caption\ncafé.jpg,A café.\n", encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = ["prepare", "t.csv", "--features", features, "--out", "prêt"]
    process = start_paracap(*command, env=ascii_only, stdout=subprocess.DEVNULL)
    assert process.wait(200) == 0
    assert [item.id for item in Dataset.open(Path("prêt")).items] == ["café"]


def test_ten_thousand_made_up_words_are_refused_before_any_model_runs(paracap, monkeypatch):
    monkeypatch.setattr("core.models.hub.load_model", None)
    words = map("".join, product("bcdfghjklm", repeat=4))
    Path("c.txt").write_text("".join(" ".join(islice(words, 200)) + ".\n" for _ in range(50)))
    assert "different words, more than the limit of 5,000" in paracap("select", "c.txt").err
