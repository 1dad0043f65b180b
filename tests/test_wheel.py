"""The built wheel works away from the checkout. It borrows this environment's dependencies."""

import os
import subprocess
import sys

import httpx

from tests.support import ROOT, free_port
from workbench.examples import examples


def test_an_installed_wheel_captions_and_serves(tmp_path):
    site = tmp_path / "site packages"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT],
        check=True,
    )
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = subprocess.check_output(
        [sys.executable, "-c", "from core.models.catalogue import SHIPPED; print(SHIPPED)"],
        text=True,
        **away,
    )
    assert where.strip() == str(site / "core" / "trained")
    assert (site / "core" / "trained" / "truth").is_dir()
    assert not (site / "core" / "trained" / "labels").exists()

    paracap = [sys.executable, site / "bin" / "paracap"]
    assert "cat" in subprocess.check_output(
        [*paracap, "caption", examples()[1].path, "--model=updown"], text=True, **away
    )
    port = free_port()
    with subprocess.Popen(
        [*paracap, "--no-browser", f"--port={port}", "--model=updown"],
        stderr=subprocess.PIPE,
        text=True,
        **away,
    ) as server:
        try:
            assert any("paracap is at" in line for line in server.stderr)
            assert (
                "pc-headline"
                in httpx.get(f"http://127.0.0.1:{port}", follow_redirects=True, timeout=60).text
            )
        finally:
            server.kill()
