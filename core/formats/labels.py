"""Sentences that were labelled true or false of their photos: JSON lines, one sentence each."""

from __future__ import annotations

import json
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
            starts = [at for at in range(len(self.sentence)) if self.sentence.startswith(part, at)]
            start = next(
                (at for at in starts if not self.sentence[at - 1 : at].isalnum()), starts[0]
            )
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
            if "format" in record:
                check_stamp(record, "labels", path)
            elif label := _label(record):
                labels[canonical_id(record["image_id"])].append(label)
        except KeyError as error:
            raise ParacapError(f"{path}, line {number}: has no {error}") from error
        except ValueError as error:
            raise ParacapError(f"{path}, line {number}: {first_line(error)}") from error
    if not labels:
        raise ParacapError(f"{path}: holds no sentence that is labelled true or false")
    return dict(labels)


def _label(record: dict[str, Any]) -> Label | None:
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
    return Label(sentence, verdict == "true", tuple(parts), correction, record.get("position") == 0)
