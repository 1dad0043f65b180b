"""Controls and displays that the Streamlit pages share. Users' text never reaches Markdown.

Streamlit forgets a widget that a run does not draw, and leaves out of the address a value that once
was its default. So no value lives in a widget: `kept` stores what a visitor has set under a key, in
the session and in the address, and draws the widget from that. What was never set follows its default.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from core.evaluation.scorer import Scorer
from core.formats.columns import Columns
from core.formats.export import csv_lines
from core.selection.terms import TERMS
from core.settings import FAST_MODEL, METHODS, Settings
from core.support.errors import ParacapError, first_line
from workbench.context import context
from workbench.controls import Control, changed, sliders, steering
from workbench.look import FIGURE_LABELS, warning, with_repeats

T = TypeVar("T")

_LINKED = 2000  # characters; a longer text stays out of the address


@cache
def scorer() -> Scorer:
    return Scorer()


def _changes() -> dict[str, list[str]]:
    """What was set in this session. The browser's address may lag behind it by a run."""
    changes: dict[str, list[str]] = st.session_state.setdefault("changes", {})
    return changes


def _fits(texts: Sequence[str]) -> bool:
    return sum(map(len, texts)) <= _LINKED


def stored(key: str) -> list[str]:
    """The value that was set under this key, as the address spells it; empty if none was."""
    return _changes().get(key, st.query_params.get_all(key))


def keep(**values: Any) -> None:
    """Set `kept` widgets, from a callback or before they are drawn. None is the default again."""
    for key, value in values.items():
        several = [] if value is None else (value or [""]) if isinstance(value, list) else [value]
        _changes()[key] = list(map(str, several))
    for key, texts in _changes().items():
        if not (texts and _fits(texts)):
            st.query_params.pop(key, None)
        elif texts != st.query_params.get_all(key):
            st.query_params[key] = texts


def follow_address() -> None:
    """First in each run. After Back or Forward the address decides, and otherwise the session."""
    if getattr(get_script_run_ctx(), "is_history_navigation", False):
        st.session_state["changes"] = {k: v for k, v in _changes().items() if not _fits(v)}
    keep()


def _parsed(texts: Sequence[str], default: Any, arguments: Mapping[str, Any]) -> Any:
    if "options" in arguments:
        names = {
            spell(option): option
            for spell in (arguments.get("format_func", str), str)
            for option in arguments["options"]
        }
        found = [names[text] for text in texts if text in names]
        return found if isinstance(default, list) else found[-1] if found else default
    if isinstance(default, bool):
        return texts[-1].lower() == "true"
    try:
        value = type(default)(texts[-1])
    except ValueError:
        return default
    return default if isinstance(value, float) and not math.isfinite(value) else value


def kept(widget: Callable[..., Any], label: str, key: str, default: T, **arguments: Any) -> T:
    """Draws a select box, slider, check box, or number or text field, and returns its value.

    Give `options`, `min_value` and `max_value` by name. A stored value that the options lack is
    shown as the default, and returns when they have it again.
    """
    value: Any = _parsed(texts, default, arguments) if (texts := stored(key)) else default
    for bound, limit in (("min_value", max), ("max_value", min)):
        value = limit(value, arguments[bound]) if bound in arguments else value
    # The browser holds a choice by its label, and a slider starts afresh with another range.
    # So other labels or bounds need another widget, which is then given the value.
    shape = (
        *map(arguments.get("format_func", str), arguments.get("options", ())),
        *(arguments[name] for name in ("min_value", "max_value", "step") if name in arguments),
    )
    own = f"kept-{key}" + f"-{hash(shape)}" * bool(shape)
    if own not in st.session_state or st.session_state[own] != value:
        st.session_state[own] = value
    shown: T = widget(
        label,
        key=own,
        on_change=lambda: keep(**{key: st.session_state[own]}),
        persist_state="page",
        **arguments,
    )
    return shown


def choice(label: str, key: str, options: Iterable[T], default: T | None = None, **more: Any) -> T:
    """A kept select box. Its default is the first option, unless the options hold another."""
    options = list(options)
    usual = default if default is not None and default in options else options[0]
    return kept(st.selectbox, label, key, usual, options=options, **more)


def uploads(label: str, key: str, many: bool = False, help: str | None = None) -> list[Any]:
    """An uploader whose files outlast runs that do not draw it."""
    own, held = f"upload-{key}", st.session_state.setdefault("uploads", {})
    earlier, last = held.get(key, ([], []))
    if own not in st.session_state:
        earlier = [*earlier, *last]
    found = st.file_uploader(label, accept_multiple_files=many, help=help, key=own)
    files = found if isinstance(found, list) else [found] if found else []
    shown = {file.file_id for file in files}
    earlier = [file for file in earlier if file.file_id not in shown and (many or not files)]
    held[key] = earlier, files
    with st.container():
        if earlier:
            more = f" and {len(earlier) - 1} more" * (len(earlier) > 1)
            note(f"Uploaded before: {earlier[0].name}{more}")
            st.button("Remove", f"remove-{key}", on_click=earlier.clear, type="tertiary")
    return [*earlier, *files]


@contextmanager
def contained() -> Iterator[None]:
    """A user's mistake is shown in its place, and the rest of the page is drawn all the same."""
    with st.container():  # so that later widgets keep their places, and uploads under way go on
        try:
            yield
        except ParacapError as error:
            problem(str(error))
        except OSError as error:
            problem(f"{error.filename}: {first_line(error)}")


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


def _cell(value: Any, tag: str = "td") -> str:
    if isinstance(value, bool) or value is None:
        value = "✓" * bool(value)
    text = f"{value:.2f}" if isinstance(value, float) else str(value)
    return f"<{tag}{' class=pc-long' * (len(text) > 26)}>{escape(text)}</{tag}>"


def table(rows: Sequence[Mapping[str, Any]], name: str, wrap: bool = False) -> None:
    """Sortable, or with `wrap` a plain table whose long texts and headings are shown whole."""
    labels = FIGURE_LABELS | {one.name: one.label for one in sliders()}
    labels |= {term.name: term.label for term in TERMS.values()}
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    if wrap:
        head = "".join(_cell(labels.get(column, column), "th") for column in frame)
        body = "".join(f"<tr>{''.join(_cell(row.get(c)) for c in frame)}</tr>" for row in rows)
        st.html(f'<div class="pc-table" tabindex="0"><table><tr>{head}</tr>{body}</table></div>')
    else:
        frame = frame.rename(columns=labels)
        numbers = {
            str(column): st.column_config.NumberColumn(format="%.2f")
            for column in frame.select_dtypes("float")
        }
        st.dataframe(frame, hide_index=True, column_config=numbers, placeholder="")
    download_csv(rows, name)


def chart(figure: Any, name: str, on_click: Callable[[int], None] | None = None) -> None:
    """Show a figure with its save-as-image button. `on_click` hears the nearest point's index."""
    key = f"chart-{name}"
    config = {
        "displaylogo": False,
        "displayModeBar": True,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    if on_click is None:
        st.plotly_chart(figure, config=config, key=key)
        return

    def clicked() -> None:
        for point in st.session_state[key].selection.points[-1:]:
            on_click(point["point_index"])

    figure.update_layout(meta="pickable")  # figures.js answers its clicks
    st.plotly_chart(figure, config=config, key=key, on_select=clicked, selection_mode="points")


def folder_field(label: str, key: str, help: str | None = None) -> Path | None:
    """Takes a path as people paste it: with quotes, spaces around it, or a tilde."""
    typed = kept(st.text_input, label, key, "", help=help).strip().strip("\"'")
    if not typed:
        return None
    if not (path := Path(os.path.expanduser(typed))).exists():
        raise ParacapError(f"{typed}: no such file or folder on the server")
    return path


def column_fields(prefix: str = "") -> Columns:
    """The user's own names for a caption file's columns."""
    image, text = (
        kept(
            st.text_input,
            f"{kind.title()} column",
            f"{prefix}{kind}_column",
            "",
            placeholder="found by its name",
            help=f"As `--{kind}-column`: needed only if the column has an unusual name.",
        ).strip()
        for kind in ("image", "text")
    )
    return Columns(image or None, text or None)


def system_controls(
    prefix: str = "", model: str = FAST_MODEL, **start: Any
) -> tuple[str, Settings]:
    """A model, a method, and the sliders that the method reads. `start` replaces defaults."""
    model = choice("Model", prefix + "model", context.models(), model)
    usual = context.settings(model, method=start.get("method")).method
    method = choice("Method", prefix + "method", METHODS, usual)
    settings, values = context.settings(model, **(start | {"method": method})), {}
    for control in (control for control in sliders() if control.is_offered(method)):
        about, (low, high, step) = control.about(model, method), control.range
        if not control.can_act(model):
            note(about)
            values[control] = control.value(context.settings(model, method=method))
            continue
        values[control] = kept(
            st.slider,
            control.label,
            prefix + control.name,
            type(low)(control.value(settings)),
            min_value=low,
            max_value=high,
            step=step,
            help=about,
        )
    moved = {prefix + control.name: None for control in values if stored(prefix + control.name)}
    st.button(
        "Reset the sliders",
        f"reset-{prefix}",
        on_click=keep,
        kwargs=moved,
        type="tertiary",
        disabled=not moved,
    )
    return model, changed(settings, values)


def steering_controls(model: str, settings: Settings) -> Settings:
    values: dict[Control, Any] = {}
    with st.expander("Steering"):
        for control in steering():
            about, option = control.about(model, settings.method), control.option
            field = control.label, control.name
            if not control.can_act(model):
                note(about)
            elif isinstance(option.default, int):
                values[control] = kept(
                    st.number_input,
                    *field,
                    control.value(settings),
                    help=about,
                    min_value=int(option.low),
                    max_value=int(option.high),
                )
            else:
                values[control] = kept(st.text_input, *field, "", help=about)
    return changed(settings, values)
