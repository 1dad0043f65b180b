"""Controls and displays that the Streamlit pages share. Users' text never reaches Markdown."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from core.evaluation.scorer import Scorer
from core.formats.export import csv_lines
from core.settings import FAST_MODEL, METHODS, SELECTORS, Settings
from core.support.errors import ParacapError
from workbench.context import context
from workbench.look import LABELS, SLIDERS, with_repeats

_USED_BY = {
    "alpha": METHODS,
    "threshold": ("select",),
    "mml": SELECTORS,
    "candidates": SELECTORS,
    "temperature": ("sample", *SELECTORS),
    "relatedness": SELECTORS,
    "words": ("consensus",),
}


@cache
def scorer() -> Scorer:
    return Scorer()


def linked(key: str) -> dict[str, Any]:
    """Arguments that keep a widget's value in the page's address."""
    return {"key": key, "bind": "query-params", "persist_state": "page"}


def note(text: str) -> None:
    st.html(f'<p class="pc-note">{escape(text)}</p>')


def problem(text: str) -> None:
    st.html(f'<div class="pc-error" role="alert">{escape(text)}</div>')


def heading(text: str) -> None:
    st.html(f'<p class="pc-title">{escape(text)}</p>')


def cards(paragraphs: Sequence[tuple[str, str]]) -> str:
    inner = "".join(
        f'<div class="pc-card"><b>{escape(t)}</b><p>{with_repeats(text)}</p></div>'
        for t, text in paragraphs
    )
    return f'<div class="pc-cards">{inner}</div>'


def example(name: str, picture: str, paragraphs: Sequence[tuple[str, str]]) -> None:
    """A photo beside titled paragraphs."""
    image = f'<img src="{picture}" alt="">' if picture else ""
    st.html(
        f'<div class="pc-example"><div>{image}<p class="pc-note">{escape(name)}</p></div>{cards(paragraphs)}</div>'
    )


def download_csv(rows: Sequence[Mapping[str, Any]], name: str) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    content = "".join(csv_lines(columns, rows)).encode("utf-8-sig")
    st.download_button(
        "Download CSV",
        content,
        f"{name}.csv",
        "text/csv",
        key=f"csv-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def table(rows: Sequence[Mapping[str, Any]], name: str) -> None:
    frame = pd.DataFrame(rows).dropna(axis=1, how="all").rename(columns=LABELS)
    numbers = {
        str(column): st.column_config.NumberColumn(format="%.2f")
        for column in frame.select_dtypes("float")
    }
    st.dataframe(frame, hide_index=True, column_config=numbers, placeholder="")
    download_csv(rows, name)


def chart(figure: Any, name: str, clickable: bool = False) -> list[dict[str, Any]]:
    """Show a figure with its save-as-image button; returns the points that were clicked."""
    config = {
        "displaylogo": False,
        "displayModeBar": True,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    if not clickable:
        st.plotly_chart(figure, config=config, key=f"chart-{name}")
        return []
    event = st.plotly_chart(
        figure, config=config, key=f"chart-{name}", on_select="rerun", selection_mode="points"
    )
    return list(event.selection.points)


def folder_field(label: str, key: str, help: str | None = None) -> Path | None:
    """Takes a path as people paste it: with quotes, spaces around it, or a tilde."""
    typed = st.text_input(label, help=help, **linked(key)).strip().strip("\"'")
    if not typed:
        return None
    if not (path := Path(os.path.expanduser(typed))).exists():
        raise ParacapError(f"{typed}: no such file or folder on the server")
    return path


def settings_of(method: str) -> list[str]:
    return [name for name in SLIDERS if method in _USED_BY[name]]


def system_controls(
    prefix: str = "", model: str = FAST_MODEL, **start: Any
) -> tuple[str, Settings]:
    """A model, a method, and the sliders that the method reads. `start` replaces defaults."""

    def forget(*names: str) -> None:
        for name in names:
            st.session_state.pop(prefix + name, None)

    models = context.models()
    model = st.selectbox(
        "Model",
        models,
        models.index(model) if model in models else 0,
        on_change=forget,
        args=("method", *SLIDERS),
        **linked(prefix + "model"),
    )
    usual = list(METHODS).index(context.settings(model, method=start.get("method")).method)
    method = st.selectbox(
        "Method",
        list(METHODS),
        usual,
        on_change=forget,
        args=tuple(SLIDERS),
        **linked(prefix + "method"),
    )
    settings, changes = context.settings(model, **(start | {"method": method})), {}
    for name in settings_of(method):
        low, high, step = SLIDERS[name]
        value = min(max(getattr(settings, name), low), high)
        changes[name] = st.slider(
            LABELS[name],
            low,
            high,
            value,
            step,
            help=Settings.options()[name].help,
            **linked(prefix + name),
        )
    return model, settings.updated(changes)
