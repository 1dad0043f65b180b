import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from core.support import scratch
from core.support.errors import ParacapError
from core.support.storage import read_document, write_document, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")


@posix
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_is_written_through_and_the_mode_stays(tmp_path, link):
    real = tmp_path / "real"
    real.write_text("old")
    real.chmod(0o600)
    link(tmp_path / "link", real)
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").samefile(real)
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)
    write_document(tmp_path / "link", "run", {})  # a linked copy of a run leaves the original
    assert real.read_text() == "new"


@posix
def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit((tmp_path / "pipe").read_text)
        write_text(tmp_path / "pipe", "words")
    assert (heard.result(), (tmp_path / "pipe").is_fifo()) == ("words", True)


def test_a_killed_writers_scratch_goes_and_a_live_ones_stays(tmp_path):
    killed = (
        "import os, sys, pathlib; from core.support.scratch import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])): os._exit(9)"
    )
    root = Path(scratch.__file__).parents[2]
    subprocess.run([sys.executable, "-c", killed, tmp_path / "a"], cwd=root, check=False)
    (tmp_path / f".{'0' * 32}.part").touch()  # as earlier releases named it
    kept = [tmp_path / ".mine.part", tmp_path / f".{'0' * 32}-00000000-1.part"]
    for path in kept:
        path.touch()
    assert len(list(tmp_path.iterdir())) == 4
    with scratch.replacing(tmp_path / "a") as own:
        assert set(tmp_path.iterdir()) == {own, *kept}
        scratch.remove_abandoned(tmp_path)
        assert own.exists()


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_file_that_is_open_on_windows_is_waited_for_and_nothing_is_lost(
    tmp_path, monkeypatch, refusals
):
    left, replace = iter(range(refusals)), Path.replace

    def refuse(self, target):
        if next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(scratch, "_WAITS", (0, 0, 0))
    (tmp_path / "a.csv").write_text("old")
    if refusals == 2:
        write_text(tmp_path / "a.csv", "new")
    else:
        with pytest.raises(ParacapError, match=r"open in another program.*is in a-\w+\.csv"):
            write_text(tmp_path / "a.csv", "new")
    contents = sorted(path.read_text() for path in tmp_path.glob("*.csv"))
    assert contents == (["new"] if refusals == 2 else ["new", "old"])


def test_a_name_that_is_not_unicode_survives_a_document(tmp_path):
    write_document(tmp_path / "a", "dataset", {"photo": "\\caf\udce9.jpg"})
    assert read_document(tmp_path / "a", "dataset") == {"photo": "\\caf\udce9.jpg"}
