"""Sentences that were labelled true or false of their photos: JSON lines, one sentence each."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.formats.ids import canonical_id
from core.formats.tables import read_text
from core.formats.text import clean, is_word
from core.support.errors import ParacapError, first_line
from core.support.storage import check_stamp

VERDICTS = ("true", "false", "empty")


@dataclass(frozen=True)
class Label:
    sentence: str
    is_true: bool
    wrong: tuple[str, ...] = ()  # the parts of a false sentence that make it so
    correction: str = ""
    opens: bool = False  # whether it was the first of its paragraph

    @property
    def wrong_spans(self) -> list[tuple[int, int]]:
        """Where a part stands as whole words, if it does: "red" is not the end of "covered"."""
        spans = []
        for part in self.wrong:
            whole = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", self.sentence)
            start = whole.start() if whole else self.sentence.index(part)
            spans.append((start, start + len(part)))
        return spans


def read_labels(path: Path) -> dict[str, list[Label]]:
    """By image id. `empty` sentences, which say nothing that could be checked, are left out."""
    labels = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if not isinstance(record, dict):
                raise ValueError("not a JSON object")
            if "format" in record and "sentence" not in record:
                check_stamp(record, "labels", path)
            elif label := _label(record, (image := _image(record)) not in labels):
                labels[image].append(label)
        except KeyError as error:
            raise ParacapError(f"{path}, line {number}: has no {error}") from error
        except ValueError as error:
            raise ParacapError(f"{path}, line {number}: {first_line(error)}") from error
    if not labels:
        raise ParacapError(f"{path}: holds no sentence that is labelled true or false")
    return dict(labels)


def _image(record: dict[str, Any]) -> str:
    value = record["image_id"]
    if type(value) not in (str, int, float) or not canonical_id(value):
        raise ValueError(f"image_id must be a number or a name; got {value!r}")
    return canonical_id(value)


def _label(record: dict[str, Any], is_first: bool) -> Label | None:
    """Without a `position`, a photo's first sentence counts as its opening."""
    position = record.get("position")
    if position is not None and (type(position) not in (int, float) or position < 0):
        raise ValueError(f"position must be a number from 0; got {position!r}")
    verdict = str(record["label"]).strip().lower()
    if verdict not in VERDICTS:
        raise ValueError(f"label must be one of {', '.join(VERDICTS)}; got {record['label']!r}")
    wrong = record.get("wrong") or []
    texts = [
        record["sentence"],
        record.get("correction") or "",
        *(wrong if isinstance(wrong, list) else [wrong]),
    ]
    if not all(isinstance(text, str) for text in texts) or not is_word(texts[0]):
        raise ValueError("sentence, wrong and correction must be text")
    sentence, correction, *parts = map(clean, texts)
    if missing := [part for part in parts if not part or part not in sentence]:
        raise ValueError(f"the wrong words {missing[0]!r} are not in the sentence")
    if verdict != "false" and (parts or correction):
        raise ValueError("only a false sentence has wrong words or a correction")
    if verdict == "empty":
        return None
    correction *= correction != sentence  # or the mistake would be learnt as true
    opens = is_first if position is None else position == 0
    return Label(sentence, verdict == "true", tuple(parts), correction, opens)
