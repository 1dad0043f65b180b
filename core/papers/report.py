"""A report is data: titled tables, some with a plot. It renders as Markdown and as one HTML file."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from core.support.errors import ParacapError
from core.support.storage import read_document, write_document, write_text

REPORT = "report.json"
_STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;padding:0 1rem}
table{border-collapse:collapse;font-variant-numeric:tabular-nums}h2{margin-top:2.5rem}
td,th{padding:.3rem .7rem;border-bottom:1px solid #8884;text-align:left}"""


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    rows: Sequence[dict[str, Any]]
    plot: Sequence[str] = ()  # the column of the x axis, then those of the curves

    def cells(self) -> list[list[str]]:
        """The header, then each row."""
        columns = list(dict.fromkeys(column for row in self.rows for column in row))
        values = [[row.get(column) for column in columns] for row in self.rows]
        shown = [
            ["" if v is None else f"{v:.2f}" if isinstance(v, float) else str(v) for v in row]
            for row in values
        ]
        return [columns, *shown]

    def figure(self) -> go.Figure:
        x, *curves = self.plot
        figure = go.Figure()
        for curve in curves:
            line = {"dash": "dot" if curve.startswith("Paper") else "solid"}
            figure.add_scatter(
                x=[r[x] for r in self.rows],
                y=[r.get(curve) for r in self.rows],
                name=escape(curve),
                mode="lines+markers",
                line=line,
            )
        return figure.update_layout(
            xaxis_title=escape(x), height=320, margin={"t": 30, "b": 40}, showlegend=True
        )


@dataclass(frozen=True)
class Report:
    setting: str
    sections: Sequence[Section]

    @classmethod
    def open(cls, path: Path) -> Report:
        document = read_document(path, "report")
        try:
            return cls(
                document["setting"], [Section(**section) for section in document["sections"]]
            )
        except (KeyError, TypeError) as error:
            raise ParacapError(f"{path}: damaged; run paracap reproduce again") from error

    def save(self, folder: Path) -> None:
        write_document(folder / REPORT, "report", dataclasses.asdict(self))
        write_text(folder / "report.md", self.markdown())
        write_text(folder / "report.html", self.html())

    def markdown(self) -> str:
        parts = [escape(self.setting, quote=False).replace("|", r"\|")]
        for section in self.sections:
            header, *rows = [
                [escape(cell, quote=False).replace("|", r"\|") for cell in row]
                for row in section.cells()
            ]
            table = "\n".join(
                f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)
            )
            parts += [f"## {section.title}", section.note, table]
        return "\n\n".join(parts) + "\n"

    def html(self) -> str:
        parts, has_script = (
            [f"<h1>paracap: the papers' tables</h1><p>{escape(self.setting)}</p>"],
            False,
        )
        for section in self.sections:
            rows = (
                "".join(f"<td>{escape(c)}</td>" if index else f"<th>{escape(c)}</th>" for c in row)
                for index, row in enumerate(section.cells())
            )
            table = "".join(f"<tr>{row}</tr>" for row in rows)
            parts.append(
                f"<h2>{escape(section.title)}</h2><p>{escape(section.note)}</p><table>{table}</table>"
            )
            if section.plot:
                figure = section.figure().update_layout(template="plotly_white")
                parts.append(
                    figure.to_html(
                        full_html=False,
                        include_plotlyjs=not has_script,
                        config={"modeBarButtons": [["toImage"]], "displaylogo": False},
                    )
                )
                has_script = True
        head = '<!doctype html><meta charset="utf-8"><title>paracap report</title>'
        return f"{head}<style>{_STYLE}</style>{''.join(parts)}"
