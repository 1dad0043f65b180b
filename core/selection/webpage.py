"""Results as one self-contained page: each photo with its paragraph, candidates and reasons.

The page runs no script and loads nothing. It is made from records, so a stored result gives the
same page as a new one. A photo is a small copy of its pixels, without EXIF or any other tag.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

from core.formats.photos import load_photo
from core.formats.thumbnails import as_address, thumbnail
from core.selection import markup
from core.selection.results import ScoredSentence
from core.selection.selectors import settings_read
from core.selection.terms import TERMS
from core.settings import METHODS
from core.support.errors import ParacapError

Record = Mapping[str, Any]

PHOTO_SIDE = 640
_ROOT = "paracap-result"
# Each rule is put under the root's class, and colours are inherited or see-through. So a notebook
# keeps its own styles and its theme.
_RULES = {
    "": "max-width: 1100px; margin: 0 auto 32px; font: 15px/1.5 system-ui, sans-serif; text-align: left",
    "p": "margin: 6px 0; overflow-wrap: anywhere",
    ".pc-lead": "display: flex; flex-wrap: wrap; gap: 12px 24px; align-items: flex-start; margin-bottom: 12px",
    ".pc-lead > div": "flex: 1 1 320px; min-width: 0",
    "img": "max-width: min(100%, 360px); max-height: 360px; border-radius: 8px",
    ".pc-name": "margin-top: 0; font-size: 13px; font-weight: 600; color: #0d9488",
    ".pc-headline": "font-size: 20px; line-height: 1.6; white-space: pre-wrap",
    ".pc-note": "font-size: 13px; opacity: .75",
    ".pc-warning": "border-left: 3px solid #f59e0b; background: #f59e0b1f; padding: 5px 12px; border-radius: 6px",
    ".pc-doubtful": "border-bottom: 2px dotted #f59e0b",
    ".pc-suspect": "background: #f59e0b45; border-radius: 4px",
    ".pc-cut::after": 'content: "†"; font-size: .65em; vertical-align: super; line-height: 0',
    "summary": "display: list-item; margin: 8px 0; font-weight: 600; cursor: pointer",
    ".pc-scroll": "overflow-x: auto; border: 1px solid #8884; border-radius: 8px",
    "table": "width: 100%; margin: 0; table-layout: auto; border-collapse: collapse; font-size: 13px; color: inherit",
    "table :is(th, td)": "padding: 5px 8px; border-top: 1px solid #8883; text-align: left; vertical-align: top",
    "table thead th": "border-top: 0; background: #8881",
    "table .pc-text": "min-width: 220px; overflow-wrap: anywhere",
    "table .pc-won": "background: #14b8a62e",
    "small": "display: block; opacity: .7",
}
# On a phone a row has three lines: the sentence, its numbers, and why it won or lost.
_NARROW = {
    "table :is(thead, tbody)": "display: block",
    "table tr": "display: flex; flex-wrap: wrap; padding: 4px 0; border-top: 1px solid #8883",
    "table thead tr": "border-top: 0; background: #8881",
    "table tr > :nth-child(n)": "flex: 0 0 30px; padding: 2px 0 2px 8px; border: 0; background: none; font-size: 11px",
    "table tr > :is(:nth-child(3), :last-child)": "flex: 1 0 90%; padding: 2px 8px; font-size: 13px",
    "table tr > :nth-child(2)": "flex-basis: 52px",
    "table tr > :nth-child(3)": "order: -1; font-weight: 600",
}


def _sheet(rules: Mapping[str, str]) -> str:
    return "".join(f".{_ROOT} {selector} {{{rule}}}\n" for selector, rule in rules.items())


_STYLE = f"{_sheet(_RULES)}@media (max-width: 600px) {{\n{_sheet(_NARROW)}}}\n"
_HEAD = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Captions · paracap</title>
<style>
body {{margin: 0; padding: clamp(12px, 3vw, 32px)}}
.{_ROOT} + .{_ROOT} {{padding-top: 32px; border-top: 1px solid #8884}}
{_STYLE}</style>
</head>
<body>
"""


def page(results: Iterable[tuple[Record, bytes | None]]) -> Iterator[str]:
    """A whole document, piece by piece, from records and their photos' thumbnails."""
    yield _HEAD
    yield from (_section(record, jpeg) + "\n" for record, jpeg in results)
    yield "</body>\n</html>\n"


def page_of_files(records: Iterable[Record]) -> Iterator[str]:
    """Each record's `image` is its photo's path. One that cannot be read keeps its text."""

    def picture(record: Record) -> bytes | None:
        try:
            return thumbnail(load_photo(record["image"]).image, PHOTO_SIDE)
        except ParacapError:
            return None

    return page((record, picture(record)) for record in records)


def embedded(record: Record, jpeg: bytes | None) -> str:
    """The same, for a place within another page."""
    return f"<div><style>{_STYLE}</style>{_section(record, jpeg)}</div>"


def _section(record: Record, jpeg: bytes | None) -> str:
    lead = f'<p class="pc-name">{escape(record["image"])}</p>' if record.get("image") else ""
    photo = f'<img src="{as_address(jpeg)}" alt="The photo">' if jpeg else ""
    if "error" in record:
        lead, reasons = lead + markup.warning(record["error"]), ""
    else:
        text, rows = record["caption"], [_sentence(row) for row in record["sentences"]]
        paragraph, chosen = _paragraph(text, rows)
        lead += f'<p class="pc-headline">{paragraph}</p>'
        lead += f'<p class="pc-note">{markup.legend(paragraph)}</p>'
        lead += "".join(map(markup.warning, record["warnings"]))
        reasons = _reasons(chosen, rows, record["settings"]["method"]) if rows else ""
        reasons += _settings(record["settings"])
    # The last two classes keep a notebook from reading text between dollar signs as a formula.
    return (
        f'<div class="{_ROOT} tex2jax_ignore mathjax_ignore">'
        f'<div class="pc-lead">{photo}<div>{lead}</div></div>{reasons}</div>'
    )


def _sentence(row: Record) -> ScoredSentence:
    own = {name: row[name] for name in ("score", "selected", "verdict", "doubtful", "cut_from")}
    terms = {name: row[name] for name in TERMS if row.get(name) is not None}
    return ScoredSentence(row["candidate"], row["position"], row["text"], terms, **own)


def _paragraph(text: str, rows: Sequence[ScoredSentence]) -> tuple[str, list[ScoredSentence]]:
    """Its HTML, and the chosen sentences in its order, which a record gives only by the text."""
    left, chosen, html = [row for row in rows if row.selected], [], ""
    while found := [row for row in left if row.text in text]:
        chosen.append(min(found, key=lambda row: (text.index(row.text), -len(row.text))))
        left.remove(chosen[-1])
        before, _, text = text.partition(chosen[-1].text)
        html += escape(before) + markup.marked(chosen[-1])
    return html + escape(text), chosen + left


def _settings(settings: Record) -> str:
    """Those that the method reads, unless they are empty."""
    names = ["model", *settings_read(settings["method"])]
    shown = {name: settings[name] for name in names if settings.get(name) not in (None, "", [], {})}
    line = escape(" · ".join(f"{name} {value}" for name, value in shown.items()))
    return f'<details><summary>Settings</summary><p class="pc-note">{line}</p></details>'


def _reasons(chosen: Sequence[ScoredSentence], rows: Sequence[ScoredSentence], method: str) -> str:
    about = METHODS[method].formula or METHODS[method].help
    candidates = markup.outcomes(sorted(rows, key=lambda row: (row.candidate, row.position)))
    return (
        f'{markup.outcomes(chosen)}<p class="pc-note">¶ is the candidate paragraph. {escape(about)}</p>'
        f"<details><summary>All {len(rows)} candidate sentences, and why each won or lost</summary>"
        f"{candidates}</details>"
    )
