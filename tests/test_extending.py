"""Plugins as users write them: the examples of docs/extending.md, and each way to load one."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from core import Pipeline
from core.support import plugins
from tests.support import ROOT, ball_photo

PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
CALLS = re.findall(r"^\$ paracap (.*)\n((?:[^$`\n].*\n)*)", PAGE, re.MULTILINE)
SHAPE = ["caption", "photo.jpg", "--plugin=shape.py", "--model=shape", "--method=greedy"]


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch, registries):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "loaded", [])
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(code, encoding="utf-8")
    for name, text in re.findall(r"`([\w.]+)`:\n\n```text\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    ball_photo("red").resize((40, 30)).save("photo.jpg")


@pytest.mark.parametrize(("call", "printed"), CALLS)
def test_each_example_prints_what_the_page_says(paracap, call, printed):
    result = paracap(*shlex.split(call))
    assert (result.code, "warning" in result.err) == (0, False)
    assert all(line in result.out.splitlines() for line in printed.splitlines()), result.out


def test_the_record_and_the_help_show_what_plugins_add(paracap):
    loaded = ["--plugin", "brevity.py", "--plugin", "longest.py", "--plugin", "shape.py"]
    shown = paracap(*loaded, "caption", "--help").out
    for line in ("brevity +Prefers short", "longest +The longest", "shape +Says which"):
        assert re.search(line, shown)
    call = ["select", "candidates.txt", "--method=longest", "--term=brevity", "--format=json"]
    record = json.loads(paracap(*call, *loaded).out)
    assert (record["settings"]["terms"], record["settings"]["words"]) == ({"brevity": 1}, 20)
    assert [s["brevity"] for s in record["sentences"]] == [1 / 10, 1 / 6, 1 / 6, 1 / 7]
    assert record["sentences"][2]["verdict"] == "6 words against 10."


@pytest.mark.parametrize(
    "command", ["serve", "caption", "select", "evaluate", "prepare", "train xe", "reproduce"]
)
def test_every_command_takes_a_plugin(paracap, command):
    assert "--plugin" in paracap(*command.split(), "--plugin=brevity.py", "--help").out


@pytest.mark.parametrize(
    ("plugin", "code", "message"),
    [
        ("gone.py", None, "gone.py: no such plugin file"),
        ("gone", None, "No module named 'gone'"),
        ("bad.py", "x = (", "SyntaxError"),
        ("bad.py", "\n1 / 0", "ZeroDivisionError at bad.py, line 2"),
        ("bad.py", "import core\ncore.register_selector('select')(print)", "'select' already"),
    ],
)
def test_a_plugin_that_cannot_load_is_one_line(paracap, plugin, code, message):
    if code:
        Path(plugin).write_text(code)
    result = paracap("select", "candidates.txt", "--plugin", plugin)
    [line] = result.err.splitlines()
    assert result.code == 1
    assert message in line


def test_installed_plugins_load_by_themselves_and_a_broken_one_stops_nothing():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text(
        "[paracap.plugins]\nbroken = gone\nmine = brevity\n"
    )
    program = f"""import atexit, sys
sys.path.append({str(ROOT)!r})
atexit.register(lambda: print("torch loaded:", "torch" in sys.modules))
from core.cli import main
main(["select", "--plugin", "longest", "--help"])"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert all(part in result.stdout for part in ("brevity", "longest", "torch loaded: False"))
    assert result.stderr.startswith("paracap: warning: the plugin broken cannot be loaded")


@pytest.mark.parametrize("part", [lambda r: r, lambda r: r[1], lambda r: r[1]["settings"]])
def test_a_record_replays_from_a_file_and_flags_win_over_it(paracap, part):
    first = paracap("caption", "gone.jpg", *SHAPE[1:], "--suffix=#1", "--ban=x", "--format=json")
    Path("s.json").write_text(json.dumps(part(json.loads(first.out))))
    again = paracap("caption", "photo.jpg", "--plugin=shape.py", "--settings=s.json", "--prefix=a")
    assert (again.out, again.err) == ("a The photo is wide. #1\n", "")


def test_a_records_model_switches_the_pipeline(paracap):
    [record] = json.loads(paracap(*SHAPE, "--ban=x", "--format=json").out)
    assert [word["text"] for word in record["words"]] == record["caption"].split()
    other = Pipeline("text:candidates.txt")
    assert other.caption("photo.jpg", **record["settings"]).record() == record


@pytest.mark.parametrize("text", ["{", "[]", "3", '{"aplha": 1}', '{"model": 1}', '{"seed": -1}'])
def test_a_bad_file_of_settings_is_a_wrong_call(paracap, text):
    Path("s.json").write_text(text)
    result = paracap(*SHAPE, "--settings=s.json")
    assert (result.code, result.err[:17]) == (2, "paracap: s.json: ")


def test_select_reads_a_named_column(paracap):
    Path("c.csv").write_text("note,said\nFrom May.,A dog runs in a park.\n")
    assert paracap("select", "c.csv", "--text-column=said").out == "A dog runs in a park.\n"


def test_the_command_warns_once_of_each_option_without_effect(paracap):
    result = paracap(*SHAPE[:2], *SHAPE[1:], "--words=62", "--alpha=1", "--base-url=unused")
    assert (result.code, len(result.out.splitlines())) == (0, 2)
    assert [line.split()[2] for line in result.err.splitlines()] == ["alpha", "words", "--base-url"]
