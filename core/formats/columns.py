"""Which of a record's columns name the image, hold its captions and state its split."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from string import digits
from typing import Any, Literal, NamedTuple

from core.formats.ids import as_name, photo_path
from core.formats.records import key_of
from core.formats.splits import SPLITS, split_in
from core.support.errors import ParacapError

Role = Literal["caption", "prediction", "reference"]  # what the file's text is wanted as
Cells = Mapping[str, Any]  # by `key_of` their columns

# Column names as `key_of` spells them, likeliest first.
_IDS = "imageid cocoid imgid photoid".split()
_FILES = """image photo filename imagename file imagepath path img imagefile imagefilename filepath
    imgname imgpath images picture""".split()
_LAST_RESORTS = "key id name exampleid imageurl url cocourl".split()
_TEXTS = "caption paragraph text description captions".split()
_RARE_TEXTS = """annotationscaptions captionstr raw sentencesraw sentences sentence descriptions
    paragraphs texts conversations messages response answer output comment alttext prompt""".split()
_ROLES = {
    "prediction": """prediction predictions pred predicted predictedcaption generatedcaption
        hypothesis hyp""".split(),
    "reference": """reference references referencecaption referencecaptions referencestrs
        groundtruth gt gts gtcaption gtcaptions ref refs""".split(),
}
_SPLIT_COLUMNS = "set subset partition setname splitname datasplit datasetsplit imagesplit".split()
_MARKS = {split: split for split in SPLITS} | {"isvalid": "val", "isval": "val", "istest": "test"}
_TRUE = "true 1 10 yes y x wahr vrai verdadero verdadeiro vero waar sant prawda истина".split()
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


@dataclass(frozen=True)
class Columns:
    """The user's own names. Each counts in a file that has such a column."""

    image: str | None = None
    text: str | None = None

    def __bool__(self) -> bool:
        return bool(self.image or self.text)


class Naming(NamedTuple):
    """How a record names its image."""

    name: Any  # its id, else its file
    file: str
    other_id: Any  # an `id` beside a file: the image's, or only the row's
    columns: tuple[str, ...]


class Choice:
    """The columns to read, out of those that a file has."""

    def __init__(self, names: Iterable[str], role: Role, own: Columns) -> None:
        keys, self._role = set(map(key_of, names)), role
        self.own_image = key_of(own.image) in keys if own.image else False
        lists = (
            ([key_of(own.image or "")], [], []) if self.own_image else (_IDS, _FILES, _LAST_RESORTS)
        )
        self._ids, self._files, self._others = ([k for k in ks if k in keys] for ks in lists)
        texts = _family(key_of(own.text), keys, exact=True) if own.text else []
        self.own_text = bool(texts)
        self._families = [texts] if texts else _families(keys, role)

    def __bool__(self) -> bool:
        return bool((self._ids or self._files or self._others) and self._families)

    def naming(self, cells: Cells) -> Naming:
        """A cell that holds a photo's name is the file, whatever its column is called."""
        filled = {
            key: value
            for key in (*self._files, *self._ids, *self._others)
            if (value := _name_in(cells.get(key))) not in (None, "")
        }
        id_key = next((key for key in self._ids if key in filled), "")
        photos = [key for key in filled if "url" not in key and photo_path(filled[key])]
        file_key = next(iter(photos or [key for key in self._files if key in filled]), "")
        name_key = id_key or file_key or next(iter(filled), "")
        if not file_key and (photo_path(filled.get(name_key)) or "/" in str(filled.get(name_key))):
            file_key = name_key
        other = filled.get("key", filled.get("id")) if photos and not id_key else None
        used = tuple(dict.fromkeys(filter(None, (name_key, file_key))))
        return Naming(filled.get(name_key), as_name(filled.get(file_key)), other, used)

    def text_columns(self, cells: Cells) -> list[str]:
        """Columns like `caption_2` add further captions, but no further prediction."""
        present = ([key for key in family if key in cells] for family in self._families)
        return next(filter(None, present), [])[: 1 if self._role == "prediction" else None]

    def is_complete(self, cells: Cells) -> bool:
        """Whether a record has text of any role, or says why it has none."""
        return self.own_text or "error" in cells or bool(_families(set(cells), self._role))


def _family(name: str, keys: Collection[str], exact: bool = False) -> list[str]:
    """`caption`, then `caption0`, `caption1` and so on."""
    numbered = [key for key in keys if key.rstrip(digits) == name]
    return [name] if exact and name in keys else sorted(numbered, key=lambda key: (len(key), key))


def _families(keys: Collection[str], role: Role) -> list[list[str]]:
    """One file may hold predictions beside references, which must never pass for each other."""
    own, other = _ROLES["reference"], _ROLES["prediction"]
    if role == "prediction":
        own, other = other, own
    likeliest = [*_TEXTS, *own] if role == "caption" else [*own, *_TEXTS]
    stems = {key.rstrip(digits) for key in keys}
    names = [name for name in (*likeliest, *_RARE_TEXTS) if name in stems]
    return [_family(name, keys) for name in names or [name for name in other if name in stems]]


def _name_in(cell: Any) -> Any:
    """Hugging Face writes an image as an object, and chats as a list of one."""
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if isinstance(cell, dict):
        cell = cell.get("path") or cell.get("file_name") or cell.get("url")
    return None if isinstance(cell, list) else cell


def _written_list(cell: str) -> Any:
    """A list as JSON, Python or NumPy writes it into one cell; NumPy leaves out the commas."""
    if cell.lstrip()[:1] + cell.rstrip()[-1:] not in ("[]", "()"):
        return cell
    text = " ".join(cell.split())
    with suppress(ValueError, SyntaxError, TypeError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of escapes that Python does not know
        try:
            listed = json.loads(text)
        except ValueError:
            commas = re.sub(rf"({_STRING})(\s*(?=['\"]))?", _with_comma, text)
            listed = ast.literal_eval(commas)
        if isinstance(listed, list | tuple) and all(isinstance(x, str | dict) for x in listed):
            return list(listed)
    return cell


def _with_comma(string: re.Match[str]) -> str:
    return string[1] + "," * (string[2] is not None)


def captions_in(cell: Any, where: str) -> list[str]:
    """An empty cell is one empty caption."""
    cell = _written_list(cell) if isinstance(cell, str) else cell
    captions = []
    for one in (cell or [None]) if isinstance(cell, list) else [cell]:
        if isinstance(one, dict):
            one = next((one[key] for key in ("caption", "raw", "text") if key in one), one)
        if not isinstance(one, str | None):
            raise ParacapError(f"{where}: the caption is not text")
        captions.append(one or "")
    return captions


def split_of(cells: Cells, where: str, strict: bool) -> str:
    """From a `split` column, or from true and false in `train`, `val` and `test`, as on Kaggle."""
    if key_of(named := str(cells.get("split") or "")):
        if strict and not split_in(named):
            raise ParacapError(f"{where}: the split {named!r} is none of {', '.join(SPLITS)}")
        return split_in(named)
    for key in _SPLIT_COLUMNS:
        if key in cells and (split := split_in(str(cells[key]))):
            return split
    marked = [
        split for key, split in _MARKS.items() if key in cells and key_of(str(cells[key])) in _TRUE
    ]
    if len(marked) > 1:
        raise ParacapError(f"{where}: marked as both {marked[0]} and {marked[1]}")
    return marked[0] if marked else ""
