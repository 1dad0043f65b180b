"""The pages' Plotly figures. Plotly reads a subset of HTML in labels, so users' text is escaped."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

import plotly.graph_objects as go

from core.formats.text import words
from core.selection.results import ScoredSentence
from core.selection.terms import TERMS
from workbench.look import ACCENT, PALETTE, terms_of

Series = Mapping[str, tuple[Sequence[Any], Sequence[float]]]  # x and y by name

_SCALE = [[0, "#ecfdf5"], [1, "#14b8a6"]]
_INK = "#042f2e"  # readable on all of that scale


def plain(text: str, most: int = 200) -> str:
    return escape(text if len(text) <= most else text[: most - 1] + "…", quote=False)


def place_of(row: ScoredSentence) -> str:
    """Its paragraph and position, and what tells a cut-back version from the whole one."""
    cut = f" cut to {len(row.text.split())}" if row.cut_from else ""
    return f"¶{row.candidate + 1}.{row.position + 1}{cut}"


def _styled(figure: go.Figure, title: str, x: str = "", height: int = 280) -> go.Figure:
    return figure.update_layout(
        title={
            "text": plain(title),
            "font": {"size": 14},
            "x": 0,
            "xref": "container",
            "y": 1,
            "yref": "container",
            "pad": {"t": 10},
            "yanchor": "top",
        },
        xaxis_title=plain(x),
        height=height,
        margin={"l": 10, "r": 10, "t": 50, "b": 10},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        dragmode=False,
    )


def lines(
    series: Series, title: str, x: str, mark: float | None = None, dots: bool = True
) -> go.Figure:
    """`mark` is the papers' value on the x axis."""
    figure = go.Figure()
    for index, (name, (xs, ys)) in enumerate(series.items()):
        mode = "lines+markers" if dots or len(xs) == 1 else "lines"
        colour = PALETTE[index % len(PALETTE)]
        figure.add_scatter(
            x=list(xs),
            y=list(ys),
            name=plain(name, 50),
            mode=mode,
            marker={"size": 9, "color": colour},
            unselected={"marker": {"opacity": 1}},
        )
    if mark is not None:
        figure.add_vline(
            mark,
            line={"dash": "dot", "color": "#888"},
            annotation_text="paper",
            annotation_position="top",
        )
    return _styled(figure, title, x)


def bars(series: Series, title: str, x: str = "") -> go.Figure:
    figure = go.Figure()
    for index, (name, (xs, ys)) in enumerate(series.items()):
        figure.add_bar(
            x=[plain(str(x)) for x in xs],
            y=list(ys),
            name=plain(name, 50),
            marker_color=PALETTE[index % len(PALETTE)],
        )
    return _styled(figure, title, x, 320).update_xaxes(type="category")


def histograms(values: Mapping[str, Sequence[float]], title: str, x: str) -> go.Figure:
    figure = go.Figure()
    for index, (name, own) in enumerate(values.items()):
        figure.add_histogram(
            x=list(own), name=plain(name, 50), nbinsx=16, marker_color=PALETTE[index % len(PALETTE)]
        )
    return _styled(figure, title, x, 320).update_yaxes(title="paragraphs")


def heat_map(
    xs: Sequence[str],
    ys: Sequence[str],
    values: Sequence[Sequence[float]],
    title: str,
    x: str = "",
    y: str = "",
) -> go.Figure:
    """A heat map takes no clicks, so unseen dots on its cells do, numbered column by column."""
    most = max((abs(value or 0) for row in values for value in row), default=0)
    decimals = 0 if most >= 100 else 1 if most >= 10 else 2
    figure = go.Figure(
        go.Heatmap(
            z=values,
            colorscale=_SCALE,
            texttemplate=f"%{{z:.{decimals}f}}",
            textfont={"color": _INK},
            showscale=False,
            hoverinfo="skip",
            xgap=2,
            ygap=2,
        )
    )
    cells = [(column, row) for column in range(len(xs)) for row in range(len(ys))]
    figure.add_scatter(
        x=[c for c, _ in cells],
        y=[r for _, r in cells],
        mode="markers",
        marker={"color": "rgba(0,0,0,0)"},
        hoverinfo="none",
    )
    for update, names, label in ((figure.update_xaxes, xs, x), (figure.update_yaxes, ys, y)):
        update(
            tickvals=list(range(len(names))),
            ticktext=[plain(n, 44) for n in names],
            title=plain(label),
            showgrid=False,
            zeroline=False,
            range=[-0.5, len(names) - 0.5],
        )
    return _styled(figure, title, x, max(280, 110 + 30 * len(ys)))


def with_pick(figure: go.Figure, index: int) -> go.Figure:
    """Marks a point of a line, or a cell of a heat map."""
    dots, line = figure.data[-1], {"color": PALETTE[1], "width": 3}
    if len(figure.data) == 1:
        widths = [line["width"] if at == index else 0 for at in range(len(dots.x))]
        sizes = [14 if width else 9 for width in widths]
        return figure.update_traces(
            marker={"size": sizes, "opacity": 1, "line": line | {"width": widths}}
        )
    x, y = dots.x[index], dots.y[index]
    return figure.add_shape(
        type="rect", x0=x - 0.47, x1=x + 0.47, y0=y - 0.47, y1=y + 0.47, line=line
    )


def contest(rows: Sequence[ScoredSentence], threshold: float | None) -> go.Figure:
    """Each rival's terms as bars, and its score as a diamond against the threshold."""
    names = [f"{'✓ ' * row.selected}{place_of(row)}: {plain(row.text, 52)}" for row in rows]
    figure, terms = go.Figure(), terms_of(rows)
    for term, colour in zip(terms, cycle(PALETTE)):
        figure.add_bar(
            y=names,
            x=[row.terms.get(term) for row in rows],
            name=plain(TERMS[term].label),
            orientation="h",
            marker_color=colour,
        )
    marker = {
        "symbol": "diamond",
        "size": 12,
        "color": "#fff",
        "line": {"color": "#222", "width": 2},
    }
    figure.add_scatter(
        y=names, x=[row.score for row in rows], name="score", mode="markers", marker=marker
    )
    if threshold is not None:
        figure.add_vline(
            threshold,
            line={"dash": "dash", "color": "#dc2626"},
            annotation_text="threshold",
            annotation_position="top",
        )
    figure.update_yaxes(autorange="reversed")
    return _styled(
        figure, "The rivals of this step", height=140 + max(34, 9 * len(terms)) * len(rows)
    )


def length_penalties(rows: Sequence[ScoredSentence], mml: float) -> go.Figure:
    """The rivals on LP's curve. Selectors differ in the length that gets 1, so their LP tells it."""
    points = sorted({(len(words(row.text)), row.lp) for row in rows if row.lp})
    lengths, values = zip(*points, strict=True)
    full = max((length / lp for length, lp in points if lp < 1), default=0)
    series: dict[str, Any] = {"rivals": (lengths, values)}
    title = f"LP at MML {mml:g}: every rival is long enough"
    if full:
        series["LP"] = ([0, full, max(full, *lengths) + 3], [0, 1, 1])
        title = f"LP at MML {mml:g}: under 1 below {full:.3g} words"
    figure = lines(series, title, "words in the sentence", dots=False)
    return figure.update_traces(mode="markers", selector=0).update_yaxes(range=[0, 1.1])


def word_flows(flows: Sequence[tuple[str, str, float, float]], title: str) -> go.Figure:
    """Words of one sentence on the left, the other's on the right; a band is as wide as its share."""
    nodes = list(dict.fromkeys([*((0, a) for a, *_ in flows), *((1, b) for _, b, *_ in flows)]))
    link = {
        "source": [nodes.index((0, a)) for a, *_ in flows],
        "target": [nodes.index((1, b)) for _, b, *_ in flows],
        "value": [share for *_, share, _ in flows],
        "label": [f"distance {distance:.2f}" for *_, distance in flows],
        "color": [
            "rgba(136,136,136,.25)" if a == b else "rgba(13,148,136,.35)" for a, b, *_ in flows
        ],
    }
    node = {
        "label": [plain(word) for _, word in nodes],
        "color": ACCENT,
        "thickness": 8,
        "line": {"width": 0},
    }
    return _styled(
        go.Figure(
            go.Sankey(
                node=node, link=link, valueformat=".2f", textfont={"size": 13, "shadow": "none"}
            )
        ),
        title,
        height=360,
    )
