"""Check that every dependency has a wheel for the oldest and the newest Python that we claim."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

PLATFORMS = ("x86_64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc")

os.environ["MACOSX_DEPLOYMENT_TARGET"] = "14.0"  # the oldest that torch has wheels for
pyproject = Path(__file__).parents[1] / "pyproject.toml"
classifiers = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]["classifiers"]
oldest, *_, newest = re.findall(r"Python :: (3\.\d+)", " ".join(classifiers))
compile_ = [
    sys.executable,
    "-m",
    "uv",
    "pip",
    "compile",
    str(pyproject),
    "--only-binary=:all:",
    "--no-progress",
    "--no-python-downloads",
]
for version in (oldest, newest):
    for platform in PLATFORMS:
        print(f"Python {version} on {platform}", flush=True)
        target = [f"--python-version={version}", f"--python-platform={platform}"]
        subprocess.run([*compile_, *target], check=True, stdout=subprocess.DEVNULL)
