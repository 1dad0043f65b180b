"""The examples' results, kept on disk so that the page opens on one before its model has loaded.

A kept result only bridges the wait: the model writes it again, and replaces it if it differs.
"""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import core
from core.formats.photos import Photo
from core.kernels.devices import pick_device
from core.kernels.runtime import has_runtime
from core.pipeline import identity_of
from core.selection.terms import TERMS
from core.settings import METHODS, Settings
from core.support.errors import ParacapError
from core.support.storage import digest_of, home, read_document, write_document
from workbench.context import context

_KIND = "example"


class Result(NamedTuple):
    panels: dict[str, str]  # HTML
    record: dict[str, Any]


def _digest(content: object) -> str:
    return digest_of(json.dumps(content, default=repr).encode())


@cache
def _code() -> str:
    """A checkout changes without a new version."""
    packages = Path(core.__file__).parent, Path(__file__).parents[1]
    files = sorted(file for package in packages for file in package.rglob("*.py"))
    return digest_of(b"".join(file.read_bytes() for file in files))


class Kept:
    """One file for each model and example. Whatever is wrong with it, it counts as absent."""

    def __init__(self, model: str, photo: Photo, settings: Settings) -> None:
        self._path = home() / "examples" / f"{_digest([model, photo.digest])}.json"
        # The cards and the doubts read other methods and terms than the paragraph does.
        others = [context.settings(model, method=method).identity for method in METHODS]
        terms = [term.identity(settings) for term in TERMS.values()]
        own = identity_of(model, context.revision(model), settings)
        device = pick_device(context.device)
        self._key = _digest(
            [core.__version__, _code(), device, has_runtime(device), own, others, terms]
        )

    def read(self) -> Result | None:
        with suppress(ParacapError):
            stored = read_document(self._path, _KIND)
            if stored.get("seal") == _digest([self._key, stored.get("result")]):
                return Result(*stored["result"])
        return None

    def write(self, result: Result) -> None:
        if result != self.read():
            content = {"seal": _digest([self._key, result]), "result": result}
            with suppress(OSError, ParacapError):  # the page works without it
                write_document(self._path, _KIND, content)
