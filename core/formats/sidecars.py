"""Captions in a file of their own beside each photo, as diffusion trainers keep them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from core.formats.text import is_word

SUFFIXES = (".caption", ".txt")  # where a photo has both, the .txt holds tags

_END_MARK = re.compile(r"[.!?…,;:\-–—][\"'”’)\]]*$|[^\W\d_]{3}[.!?]\s")
_OPENER = re.compile(r"(?i)(an?|the|this|these|there|some|several|two|three|four|many|people)\b")
_DANGLING = re.compile(
    r"(?i)\b(an?|the|and|or|of|in|on|at|to|by|for|from|with|near|over|under|across|through|"
    r"beside|behind|into|is|are|says|reads|named|called)$"
)


def sidecar_files(photo: Path) -> list[Path]:
    """Those that are there, the one to read first."""
    names = (
        name + spelled
        for suffix in SUFFIXES
        for name in (photo.name, photo.stem)
        for spelled in (suffix, suffix.upper())
    )
    return list(filter(Path.is_file, map(photo.with_name, names)))


def sidecar_captions(text: str) -> list[str]:
    """A caption for each line, if each begins one and none has an end mark. Else it is prose."""
    lines = [line.strip() for line in text.splitlines() if is_word(line)]
    is_list = len(lines) > 1 and not any(map(_END_MARK.search, lines)) and _each_begins(lines)
    return lines if is_list else [text]


def _each_begins(lines: list[str]) -> bool:
    """Hard-wrapped prose goes on in lower case, or with a name after a word like "in"."""
    in_lower_case = lines[0][0].islower()

    def begins(before: str, line: str) -> bool:
        if line[0].islower():
            return in_lower_case and bool(_OPENER.match(line)) and not _DANGLING.search(before)
        return bool(_OPENER.match(line) and not line.isupper()) or not _DANGLING.search(before)

    return all(begins(*both) for both in pairwise(lines))


def strays(files: Iterable[Path]) -> list[Path]:
    """The files that may be captions whose photo is elsewhere, or gone."""
    notes = re.compile(r"(?i)readme|licen[cs]e|requirements|citation|classes|notes?$")
    return [
        path for path in files if path.suffix.lower() in SUFFIXES and not notes.match(path.stem)
    ]
