"""Results on disk, one line each, so that stopped work goes on where it was."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.support.storage import append_line, check_stamp, digest_of, stamp


def journal_name(identity: object) -> str:
    return f"{digest_of(json.dumps(identity, default=repr).encode())}.jsonl"


class Journal:
    """Holds only each line's place in memory. `identity` is everything that the results depend on."""

    def __init__(self, folder: Path, identity: object) -> None:
        self.path = folder / journal_name(identity)
        self._places: dict[str, int] = {}
        self._read_to = 0
        self._catch_up()

    def _catch_up(self) -> None:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                with suppress(ValueError):  # a line that a crash tore
                    self._places[check_stamp(json.loads(line), "journal", self.path)["key"]] = (
                        self._read_to
                    )
                self._read_to += len(line)

    def __contains__(self, key: str) -> bool:
        return key in self._places and self.path.exists()

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __getitem__(self, key: str) -> Any:
        with self.path.open("rb") as file:
            file.seek(self._places[key])
            return json.loads(file.readline())["value"]

    def __setitem__(self, key: str, value: Any) -> None:
        append_line(self.path, stamp("journal") | {"key": key, "value": value})
        self._catch_up()
