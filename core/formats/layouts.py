"""The layouts of caption files. Each has a test and a small reader, which gives plain records.

The first layout that recognises a file reads it. Columns are chosen afterwards, alike for all.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from core.formats.ids import PHOTO_NAME, canonical_id
from core.formats.records import (
    SEPARATORS,
    Header,
    IsHeader,
    Record,
    Repeating,
    csv_records,
    lines_of,
    possible_headers,
)
from core.formats.splits import split_in
from core.formats.text import is_word
from core.support.errors import ParacapError

STANFORD = "paragraphs_v1.json"
BY_IMAGE = "JSON object by image"

_WRAPPERS = "data images results predictions records items rows samples examples captions".split()
_ANSWERERS = ("gpt", "assistant", "model", "bot")
_FLICKR_30K_HEADER = ("|", ["image_name", "comment_number", "comment"])
_FLICKR_30K = re.compile(r'\s*([^|]+?) *\| *"? *\d+"?[ |]*(.*)')  # one row lacks the second bar
_NUMBERED = re.compile(rf'\s*([^\t]+?{PHOTO_NAME}\S*?)#\d+"?(?:[\s{SEPARATORS}]+|$)(.*)')


@dataclass(frozen=True)
class Document:
    name: str
    is_header: IsHeader  # whether these columns name an image and hold its text
    text: str = ""  # of a file that is not JSON
    content: Any = None  # of one that is

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    @cached_property
    def first_line(self) -> str:
        return next(filter(is_word, self.lines), "")

    @cached_property
    def header(self) -> Header | None:
        return next((h for h in possible_headers(self.lines) if self.is_header(h.names)), None)

    @property
    def top(self) -> dict[str, Any]:
        """The JSON object that is the whole file, if it is one."""
        return self.content if isinstance(self.content, dict) else {}

    @cached_property
    def listed(self) -> list[Any] | None:
        """The records of a JSON list, of JSON lines, or of a list under a key like `data`."""
        if isinstance(self.content, list):
            return self.content
        if _chat_key(self.top) or (self.is_header(self.top) and not _first(self.top.get("images"))):
            return [self.content]
        return next((self.top[key] for key in _WRAPPERS if _first(self.top.get(key))), None)

    @property
    def columns(self) -> Iterable[str]:
        return self.header.names if self.header else _first(self.listed)


def _first(listed: Any) -> dict[str, Any]:
    return listed[0] if isinstance(listed, list) and listed and isinstance(listed[0], dict) else {}


Reader = Callable[[Document], Iterable[Record]]


class Layout(NamedTuple):
    recognises: Callable[[Document], object]
    read: Reader


LAYOUTS: dict[str, Layout] = {}


def layout(name: str, recognises: Callable[[Document], object]) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        LAYOUTS[name] = Layout(recognises, read)
        return read

    return register


def _numbered(records: Iterable[Any]) -> Iterator[Record]:
    return (Record(f"record {number}", cells) for number, cells in enumerate(records, start=1))


def _records(document: Document) -> Iterator[Record]:
    if document.header:
        return csv_records(document.lines, document.header, document.name)
    return _numbered(document.listed or ())


@layout("Stanford", lambda d: PurePath(d.name).name == STANFORD and d.listed)
def _stanford(document: Document) -> Iterator[Record]:
    """The file lists a few images twice. The first paper keeps the first paragraph."""
    seen = set()
    for record in _records(document):
        image = canonical_id(record.cells.get("image_id"))
        is_again = image and image in seen
        yield record._replace(unusable="listed again; the first is kept") if is_again else record
        seen.add(image)


@layout("VizWiz", lambda d: any("is_rejected" in note for note in d.top.get("annotations") or ()))
def _vizwiz(document: Document) -> Iterator[Record]:
    flags = {
        "is_rejected": "flagged as rejected spam (is_rejected)",
        "is_precanned": "flagged as the stock text for a poor photo (is_precanned)",
    }
    for record in _coco(document):
        reasons = (reason for flag, reason in flags.items() if record.cells.get(flag))
        yield record._replace(unusable=next(reasons, ""))


@layout("COCO", lambda d: isinstance(d.top.get("annotations"), list))
@layout("nocaps", lambda d: "annotations" in d.top and "domain" in _first(d.top.get("images")))
def _coco(document: Document) -> Iterator[Record]:
    images = {canonical_id(image.get("id")): image for image in document.top.get("images", ())}
    return _numbered(
        images.get(canonical_id(note.get("image_id")), {}) | note
        for note in document.top["annotations"]
    )


@layout("Karpathy", lambda d: "sentences" in _first(d.top.get("images")))
def _karpathy(document: Document) -> Iterator[Record]:
    """`imgid` only counts the images, so it does not displace the file's name as the id."""
    for place, image, _ in _numbered(document.top["images"]):
        cells = {key: value for key, value in image.items() if key not in ("imgid", "filepath")}
        cells["id"] = image.get("imgid")
        if image.get("filepath"):
            cells["filename"] = f"{image['filepath']}/{image['filename']}"
        cells["sentences"] = [
            one.get("raw") or " ".join(one.get("tokens", ())) if isinstance(one, dict) else one
            for one in image.get("sentences", ())
        ]
        yield Record(place, cells)


def _chat_key(record: dict[str, Any]) -> str:
    return next((key for key in ("conversations", "messages") if _first(record.get(key))), "")


@layout("chat", lambda d: _chat_key(_first(d.listed)))
def _chat(document: Document) -> Iterator[Record]:
    """The first answer is the caption; later ones answer further questions."""
    key = _chat_key(_first(document.listed))
    chats = []
    for place, cells, _ in _records(document):
        answers, shown = [], []
        for turn in cells.get(key) or ():
            said = turn.get("value", turn.get("content")) or ""
            parts = said if isinstance(said, list) else [{"text": said}]
            text = " ".join(part["text"] for part in parts if part.get("text"))
            shown += [one for p in parts for k in ("image", "image_url") if (one := p.get(k))]
            shown += re.findall(r"<img>(.+?)</img>", text)
            if str(turn.get("from", turn.get("role"))).lower() in _ANSWERERS:
                answers.append(text)
        photos = cells.get("image") or cells.get("images") or shown
        cells = cells | {key: answers[:1]} | ({"image": photos} if photos and shown else {})
        is_several = isinstance(photos, list) and len(photos) > 1
        chats.append(Record(place, cells, "a chat about several photos" * is_several))
    pictured = [document.is_header(chat.cells.keys() - {"id"}) for chat in chats]
    mixed = any(pictured)  # else the ids name the photos
    for chat, has_photo in zip(chats, pictured, strict=True):
        yield chat._replace(unusable="a chat about no photo") if mixed and not has_photo else chat


def _is_by_column(document: Document) -> bool:
    columns = document.top.values()
    return document.is_header(document.top) and all(isinstance(c, list | dict) for c in columns)


@layout("JSON by column", _is_by_column)
def _by_column(document: Document) -> Iterator[Record]:
    """What pandas and Hugging Face's `to_dict` write."""
    rows: dict[object, dict[str, Any]] = {}
    for name, column in document.top.items():
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            rows.setdefault(row, {})[name] = cell
    return _numbered(rows.values())


def _is_by_split(document: Document) -> bool:
    lists = [key for key, own in document.top.items() if isinstance(own, list)]
    return (
        bool(lists)
        and all(key.replace("_", "").isalpha() and split_in(key) for key in lists)
        and any(_first(document.top[key]) for key in lists)
    )


@layout("JSON by split", _is_by_split)
def _by_split(document: Document) -> Iterator[Record]:
    lists = {key: own for key, own in document.top.items() if isinstance(own, list)}
    return _numbered({"split": key} | cells for key, own in lists.items() for cells in own)


@layout("pycocoevalcap", lambda d: d.listed is None and any(map(_first, d.top.values())))
def _pycocoevalcap(document: Document) -> Iterator[Record]:
    """It pairs by the keys, whatever the records say."""
    for key, notes in document.top.items():
        for note in notes or [{"caption": ""}]:
            cells = note if isinstance(note, dict) else {"caption": note}
            yield Record(f"key {key!r}", cells | {"image_id": key})


def _is_object_of_records(document: Document) -> bool:
    return document.listed is None and any(isinstance(one, dict) for one in document.top.values())


@layout("diffusion metadata", _is_object_of_records)
def _diffusion(document: Document) -> Iterator[Record]:
    """A photo may have only tags so far."""
    blank = {"caption": ""} if any("caption" in cells for cells in document.top.values()) else {}
    return (
        Record(f"key {key!r}", {"key": key} | blank | cells) for key, cells in document.top.items()
    )


@layout(BY_IMAGE, lambda d: d.listed is None and d.top)
def _by_image(document: Document) -> Iterator[Record]:
    top = document.top
    pairs = top.pairs if isinstance(top, Repeating) else top.items()
    return (Record(f"key {key!r}", {"key": key, "caption": text}) for key, text in pairs)


def _matched(document: Document, pattern: re.Pattern[str], *names: str) -> Iterator[Record]:
    """Files in which a quote is only a character, unless a spreadsheet has wrapped the text."""
    start = document.header.line if document.header else 0
    for number, line in enumerate(document.lines[start:], start=start + 1):
        if found := pattern.fullmatch(line.rstrip()):
            quoted = re.fullmatch(r'"((?:[^"]|"")*+)"', found[2])
            cells = (found[1].strip('" '), quoted[1].replace('""', '"') if quoted else found[2])
            yield Record(f"line {number}", dict(zip(names, cells, strict=True)))
        elif is_word(line) and not document.is_header(line.split("|")):
            raise ParacapError(
                f"{document.name}, line {number}: not a photo, a number and a caption"
            )


@layout("Flickr30k", lambda d: d.header and d.header[1:] == _FLICKR_30K_HEADER)
def _flickr30k(document: Document) -> Iterator[Record]:
    return _matched(document, _FLICKR_30K, "image_name", "comment")


def _is_numbered(document: Document) -> bool:
    found = _NUMBERED.fullmatch(document.first_line[:1000].rstrip())
    return bool(found and "\t" not in found[2] and not document.header)


@layout("Flickr tokens", _is_numbered)
def _flickr_tokens(document: Document) -> Iterator[Record]:
    return _matched(document, _NUMBERED, "image", "caption")


def _is_image_folder(document: Document) -> bool:
    return PurePath(document.name).stem == "metadata" and "file_name" in document.columns


layout("DOCCI", lambda d: {"example_id", "image_file"} <= set(d.columns))(_records)
layout("Hugging Face image folder", _is_image_folder)(_records)
layout("JSON records", lambda d: d.listed is not None)(_records)
layout("CSV", lambda d: d.header)(_records)


def _bare_separator(document: Document) -> str:
    rows = possible_headers([document.first_line])
    return next(
        (s for _, s, cells in rows if len(cells) == 2 and re.search(f"{PHOTO_NAME}$", cells[0])), ""
    )


@layout("photo and caption on each line", _bare_separator)
def _bare(document: Document) -> Iterator[Record]:
    """A table without a header, as `paracap caption` prints it."""
    header = Header(0, _bare_separator(document), ["image", "caption"])
    return csv_records(document.lines, header, document.name)
