"""Compare's views of a finished comparison: scores, words, and paragraphs side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import streamlit as st

from core.evaluation.evaluate import Evaluation
from core.evaluation.scorer import Scores
from core.formats.text import repeated_trigrams, stop_words, words
from workbench.look import FIGURE_LABELS
from workbench.studio import figures
from workbench.studio.photos import NO_REFERENCES, PhotoSet
from workbench.studio.widgets import (
    chart,
    download_csv,
    example,
    heading,
    linked,
    note,
    scorer,
    table,
    warn,
)

REFERENCES = "References"
_PAGE = 10
_RANKED = ("METEOR", "CIDEr", "BLEU-4", "unique_words_per_paragraph", "words_per_paragraph")


@dataclass(frozen=True)
class Comparison:
    captions: dict[str, dict[str, str]]  # by system, the baseline first; all on the same images
    evaluation: Evaluation | None
    warnings: Sequence[str]
    problems: Sequence[str]
    cautions: Mapping[str, Sequence[str]]  # the warnings of each image's paragraphs

    @cached_property
    def metric_rows(self) -> list[dict[str, Any]]:
        assert self.evaluation is not None
        baseline = next(iter(self.captions))
        summaries = {
            n: self.evaluation.summary(n, None if n == baseline else baseline)
            for n in self.captions
        }
        rows = []
        labels = self.evaluation.systems[baseline].labels(without=["diversity"])
        for metric in (*labels, "words_per_paragraph"):
            row = {"Metric": FIGURE_LABELS.get(metric) or labels[metric]}
            for name, summary in summaries.items():
                if summary[metric] is not None:
                    row[name] = "{:.1f} ({:.1f} to {:.1f})".format(
                        summary[metric], *summary["intervals"][metric]
                    )
                    if gap := summary.get("paired", {}).get(metric):
                        row[f"{name[0]} − {baseline[0]}"] = (
                            f"{gap['difference']:.1f}, p {gap['p']:.3f}" + " *" * (gap["p"] < 0.05)
                        )
            rows += [row] if len(row) > 1 else []
        return rows

    def with_references(self, photos: PhotoSet) -> dict[str, dict[str, str]]:
        if self.evaluation is None:
            return self.captions
        return self.captions | {
            REFERENCES: {i: photos.references[i][0] for i in next(iter(self.captions.values()))}
        }


def shown_figures(scores: Scores, built_in: Sequence[str]) -> dict[str, str]:
    """The labels of these of COCO's and diversity's many figures, and of every other metric's."""
    own = {name: FIGURE_LABELS.get(name, name) for name in built_in}
    return own | scores.labels(without=("coco", "diversity"))


def _unreferenced(captions: dict[str, str]) -> dict[str, Any]:
    """The figures that need no references."""
    found = scorer().score(captions, {})
    summary = found.summary()
    figures = {label: summary[name] for name, label in found.labels().items()}
    return figures | {"unique_words": summary["unique_words"]}


def scores(result: Comparison, photos: PhotoSet) -> None:
    texts = result.with_references(photos)
    heading(f"Metrics on {len(next(iter(texts.values())))} images")
    if result.evaluation:
        note("Each score has its 95% bootstrap interval. Differences are paired; * marks p < 0.05.")
        table(result.metric_rows, "metrics")
    else:
        note(NO_REFERENCES)
    warn(result.warnings)
    heading("Length and diversity")
    table(
        [{"System": name} | _unreferenced(own) for name, own in texts.items()],
        "diversity",
    )
    left, right = st.columns(2)
    with left:
        lengths = {name: [len(words(text)) for text in own.values()] for name, own in texts.items()}
        chart(figures.histograms(lengths, "Lengths", "words"), "lengths")
    with right:
        repeats = {
            name: [repeated_trigrams(words(text)) for text in own.values()]
            for name, own in texts.items()
        }
        chart(figures.histograms(repeats, "Repeated trigrams", "repeats in a paragraph"), "repeats")


def vocabulary(result: Comparison, photos: PhotoSet) -> None:
    tokens = {
        name: [words(text) for text in own.values()]
        for name, own in result.with_references(photos).items()
    }
    counts = {
        name: Counter(word for paragraph in own for word in paragraph)
        for name, own in tokens.items()
    }
    growth = {}
    for name, own in tokens.items():
        seen: set[str] = set()
        sizes = []
        for paragraph in own:
            seen.update(paragraph)
            sizes.append(len(seen))
        growth[name] = (list(accumulate(map(len, own))), sizes)
    chart(
        figures.lines(
            growth, "Vocabulary growth: distinct words so far", "words written", dots=False
        ).update_layout(height=340),
        "growth",
    )
    common = [
        word
        for word, _ in sum(counts.values(), Counter()).most_common()
        if word not in stop_words()
    ][:20]
    rates = {
        name: (common, [1000 * own[word] / max(own.total(), 1) for word in common])
        for name, own in counts.items()
    }
    chart(figures.bars(rates, "The commonest content words, per 1,000 words"), "frequency")

    heading("Words that one uses and the other never does")
    left, right = st.columns(2)
    one = left.selectbox("One", list(counts), 0, **linked("one"))
    other = right.selectbox("The other", list(counts), len(result.captions) - 1, **linked("other"))
    for column, user, stranger, name in (
        (left, one, other, "only-one"),
        (right, other, one, "only-other"),
    ):
        with column:
            only = [
                {"word": word, "uses": uses}
                for word, uses in counts[user].most_common()
                if word not in counts[stranger]
            ]
            note(f"{len(only)} words only in {user}")
            if only:
                table(only, name)


def paragraphs(result: Comparison, photos: PhotoSet) -> None:
    texts, names = result.with_references(photos), list(result.captions)
    measures: dict[str, dict[str, dict[str, float]]] = {}  # measure, system, image
    for name, own in result.captions.items():
        scored = result.evaluation.systems[name] if result.evaluation else scorer().score(own, {})
        labels = shown_figures(scored, _RANKED)
        for row in scored.per_image():
            for figure, label in labels.items():
                if row.get(figure) is not None:
                    by_image = measures.setdefault(label, {}).setdefault(name, {})
                    by_image[row["image_id"]] = row[figure]
    columns = st.columns(4)
    system = columns[0].selectbox(
        f"Gain over {names[0][0]} of", names, len(names) - 1, **linked("gain")
    )
    measure = columns[1].selectbox("In", list(measures), **linked("measure"))
    order = columns[2].selectbox("Order", ["Worst first", "Best first"], **linked("order"))
    wanted = set(words(columns[3].text_input("With the word", **linked("word"))))
    values = measures[measure]
    base = values.get(names[0], {})
    gains = {
        image: own - base[image] for image, own in values.get(system, {}).items() if image in base
    }
    images = [
        i
        for i in sorted(gains, key=gains.__getitem__, reverse=order == "Best first")
        if any(wanted <= set(words(own[i])) for own in texts.values())
    ]
    pages = max((len(images) - 1) // _PAGE + 1, 1)
    start = (
        _PAGE * (st.number_input(f"Page, of {pages}", 1, pages, width=160, **linked("page")) - 1)
        if pages > 1
        else 0
    )
    note(f"{len(images)} of {len(gains)} images")
    for image in images[start : start + _PAGE]:
        example(
            f"{image} · {measure} {gains[image]:+.1f}",
            photos.picture(image),
            [(name, own[image]) for name, own in texts.items()],
            result.cautions.get(image, ()),
        )
    download_csv(
        [
            {"image_id": i, "gain": gains[i]} | {name: own[i] for name, own in texts.items()}
            for i in images
        ],
        "paragraphs",
    )
