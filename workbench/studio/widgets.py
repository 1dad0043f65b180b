"""Controls and displays that the Streamlit pages share. Users' text never reaches Markdown."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from core.evaluation.scorer import Scorer
from core.formats.columns import Columns
from core.formats.export import csv_lines
from core.selection.terms import TERMS
from core.settings import FAST_MODEL, METHODS, Settings
from core.support.errors import ParacapError
from workbench.context import context
from workbench.controls import Control, changed, sliders, steering
from workbench.look import FIGURE_LABELS, warning, with_repeats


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


def warn(messages: Iterable[str]) -> None:
    if shown := "".join(map(warning, dict.fromkeys(messages))):
        st.html(shown)


def heading(text: str) -> None:
    st.html(f'<p class="pc-title">{escape(text)}</p>')


def cards(paragraphs: Sequence[tuple[str, str]]) -> str:
    inner = "".join(
        f'<div class="pc-card"><b>{escape(t)}</b><p>{with_repeats(text)}</p></div>'
        for t, text in paragraphs
    )
    return f'<div class="pc-cards">{inner}</div>'


def example(
    name: str, picture: str, paragraphs: Sequence[tuple[str, str]], warnings: Sequence[str] = ()
) -> None:
    """A photo beside titled paragraphs."""
    image = f'<img src="{picture}" alt="">' if picture else ""
    st.html(
        f'<div class="pc-example"><div>{image}<p class="pc-note">{escape(name)}</p></div>'
        f"<div>{cards(paragraphs)}{''.join(map(warning, warnings))}</div></div>"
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
    labels = FIGURE_LABELS | {one.name: one.label for one in sliders()}
    labels |= {term.name: term.label for term in TERMS.values()}
    frame = pd.DataFrame(rows).dropna(axis=1, how="all").rename(columns=labels)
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


def column_fields(prefix: str = "") -> Columns:
    """The user's own names for a caption file's columns."""
    image, text = (
        st.text_input(
            f"{kind.title()} column",
            placeholder="found by its name",
            help=f"As `--{kind}-column`: needed only if the column has an unusual name.",
            **linked(f"{prefix}{kind}_column"),
        ).strip()
        for kind in ("image", "text")
    )
    return Columns(image or None, text or None)


def system_controls(
    prefix: str = "", model: str = FAST_MODEL, **start: Any
) -> tuple[str, Settings]:
    """A model, a method, and the sliders that the method reads. `start` replaces defaults."""

    def forget(*names: str) -> None:
        for name in names:
            st.session_state.pop(prefix + name, None)

    models, names = context.models(), tuple(control.name for control in sliders())
    model = st.selectbox(
        "Model",
        models,
        models.index(model) if model in models else 0,
        on_change=forget,
        args=("method", *names),
        **linked(prefix + "model"),
    )
    usual = list(METHODS).index(context.settings(model, method=start.get("method")).method)
    method = st.selectbox(
        "Method",
        list(METHODS),
        usual,
        on_change=forget,
        args=names,
        **linked(prefix + "method"),
    )
    settings, values = context.settings(model, **(start | {"method": method})), {}
    for control in (control for control in sliders() if control.is_offered(method)):
        about, (low, high, step) = control.about(model, method), control.range
        if not control.can_act(model):
            note(about)
            values[control] = control.value(context.settings(model, method=method))
            continue
        value = min(max(control.value(settings), low), high)
        values[control] = st.slider(
            control.label, low, high, value, step, help=about, **linked(prefix + control.name)
        )
    return model, changed(settings, values)


def steering_controls(model: str, settings: Settings) -> Settings:
    values: dict[Control, Any] = {}
    with st.expander("Steering"):
        for control in steering():
            about, option = control.about(model, settings.method), control.option
            common = {"help": about, **linked(control.name)}
            if not control.can_act(model):
                note(about)
            elif isinstance(option.default, int):
                bounds = int(option.low), int(option.high)
                values[control] = st.number_input(
                    control.label, *bounds, control.value(settings), **common
                )
            else:
                values[control] = st.text_input(control.label, **common)
    return changed(settings, values)
