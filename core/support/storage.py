"""Files that are whole or absent, and that say which format they are in.

Nothing that paracap stores is a pickle, so opening a file never runs code.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_data_path
from safetensors import SafetensorError, safe_open

from core.support.errors import ParacapError, first_line
from core.support.scratch import replacing

if TYPE_CHECKING:
    from torch import Tensor

VERSIONS = {
    "checkpoint": 1,
    "dataset": 1,
    "example": 1,
    "features": 1,
    "run": 1,
    "report": 1,
    "journal": 1,
    "graph": 1,
    "job": 1,
    "batch": 1,
    "labels": 1,
    "reading": 1,
}
HOME_VARIABLE = "PARACAP_HOME"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def home() -> Path:
    """The user's folder for runs, prepared data and caches."""
    return Path(os.environ.get(HOME_VARIABLE) or user_data_path("paracap")).expanduser()


def write_text(path: Path, text: str, stored: bool = False) -> None:
    """A file name that is not Unicode is written as an escape, which JSON reads back."""
    with replacing(path, stored) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"paracap-{kind}", "version": VERSIONS[kind]}


def check_stamp(document: object, kind: str, where: object) -> dict[str, Any]:
    """Return a stored document without its stamp, if this release can read it."""
    if not isinstance(document, dict) or document.get("format") != f"paracap-{kind}":
        raise ParacapError(f"{where}: not a paracap {kind} file")
    version = document.get("version")
    if type(version) is not int:
        found = f"got {json.dumps(version)}" if "version" in document else "it has none"
        raise ParacapError(
            f"{where}: version must be a whole number without quotes, such as {VERSIONS[kind]}; "
            + found
        )
    if version > VERSIONS[kind]:
        raise ParacapError(
            f"{where}: {kind} format {version} is newer than this paracap reads "
            f"({VERSIONS[kind]}); upgrade paracap"
        )
    return {key: value for key, value in document.items() if key not in ("format", "version")}


def write_document(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    document = json.dumps(stamp(kind) | dict(content), indent=1, ensure_ascii=False)
    write_text(path, document + "\n", stored=True)


def read_document(path: Path, kind: str) -> dict[str, Any]:
    try:
        return check_stamp(json.loads(path.read_bytes()), kind, path)
    except (OSError, ValueError) as error:
        raise ParacapError(f"{path}: cannot read this {kind} file ({first_line(error)})") from error


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, Tensor], notes: Mapping[str, Any] | None = None
) -> None:
    from safetensors.torch import save

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path, stored=True) as scratch:
        scratch.write_bytes(save(plain, {"paracap": json.dumps(stamp(kind) | dict(notes or {}))}))


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[Any]:
    """safetensors takes only a path that is UTF-8; any other is named by its descriptor."""
    with path.open("rb") as file:
        is_odd = re.search("[\udc80-\udcff]", str(path))
        with safe_open(f"/dev/fd/{file.fileno()}" if is_odd else path, framework) as opened:
            yield opened


def is_whole(path: Path) -> bool:
    """Whether a safetensors file is there, and as long as its header says."""
    try:
        with _opened(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False


def read_tensors(
    path: Path, kind: str, notes_only: bool = False
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the notes that `write_tensors` stored."""
    try:
        with _opened(path, "pt") as file:
            notes = check_stamp(json.loads((file.metadata() or {}).get("paracap", "0")), kind, path)
            names = [] if notes_only else file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, notes
    except (OSError, SafetensorError) as error:
        raise ParacapError(
            f"{path}: missing, truncated or damaged ({first_line(error)})"
        ) from error


def append_line(path: Path, record: Mapping[str, Any]) -> None:
    """Add a record to a JSON-lines file; it starts on a new line even after a torn one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        lead = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(lead + json.dumps(record).encode() + b"\n")


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The whole records of a JSON-lines file that may be absent, or cut off by a crash."""
    records = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            records.append(json.loads(line))
        except ValueError:
            continue
    return records
