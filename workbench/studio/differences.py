"""Compare's views of a finished comparison: scores, words, and paragraphs side by side.

Every count is read from the evaluation and its tokens, so it is the one that `evaluate` gives.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import streamlit as st

from core.evaluation.evaluate import Evaluation
from core.evaluation.metrics import Evidence, References
from core.evaluation.scorer import Scores
from core.formats.text import stop_words, words
from workbench.look import FIGURE_LABELS
from workbench.studio import figures
from workbench.studio.photos import NO_REFERENCES, PhotoSet
from workbench.studio.widgets import (
    chart,
    choice,
    download_csv,
    example,
    heading,
    kept,
    note,
    scorer,
    table,
    warn,
)

REFERENCES = "References"
_PAGE = 10
_RANKED = ("METEOR", "CIDEr", "BLEU-4", "unique_words_per_paragraph", "words_per_paragraph")
_DIVERSITY = (
    "words_per_paragraph",
    "repeated_trigrams",
    "unique_words_per_paragraph",
    "unique_words",
)
_HISTOGRAMS = (
    ("words_per_paragraph", "Lengths", "words", "lengths"),
    ("repeated_trigrams", "Repeated trigrams", "repeats in a paragraph", "repeats"),
)


@dataclass(frozen=True)
class Comparison:
    evaluation: Evaluation  # of the systems, the baseline first
    texts: dict[str, dict[str, str]]  # of the scored images: each system's, then a reference
    scores: dict[str, Scores]  # of those texts
    warnings: Sequence[str]
    problems: Sequence[str]
    cautions: Mapping[str, Sequence[str]]  # the warnings of each image's paragraphs

    @classmethod
    def of(
        cls,
        captions: Mapping[str, Mapping[str, str]],
        evaluation: Evaluation,
        references: References,
        warnings: Sequence[str],
        problems: Sequence[str],
        cautions: Mapping[str, Sequence[str]],
    ) -> Comparison:
        scores = dict(evaluation.systems)
        ids = next(iter(scores.values())).ids
        texts = {name: {image: own[image] for image in ids} for name, own in captions.items()}
        if all(image in references for image in ids):
            texts[REFERENCES] = own = {image: references[image][0] for image in ids}
            scores[REFERENCES] = scorer().measure(own, Evidence(references), ["diversity"])
        return cls(evaluation, texts, scores, warnings, problems, cautions)

    @cached_property
    def per_image(self) -> dict[str, list[dict[str, Any]]]:
        return {name: own.per_image() for name, own in self.scores.items()}

    @cached_property
    def metric_rows(self) -> list[dict[str, Any]]:
        baseline = next(iter(self.texts))
        summaries = {
            n: self.evaluation.summary(n, None if n == baseline else baseline)
            for n in self.evaluation.systems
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
                            f"{gap['difference']:+z.1f}, p {gap['p']:.3f}"
                            + " *" * (gap["p"] < 0.05)
                        )
            rows += [row] if len(row) > 1 else []
        return rows


def shown_figures(scores: Scores, built_in: Sequence[str]) -> dict[str, str]:
    """The labels of these of COCO's and diversity's many figures, and of every other metric's."""
    own = {name: FIGURE_LABELS.get(name, name) for name in built_in}
    return own | scores.labels(without=("coco", "diversity"))


def _system(label: str, key: str, names: Sequence[str], default: int) -> str:
    """Kept by its letter, so that the choice stays when the system's file or settings change."""
    letters = {name[0]: name for name in names}
    return letters[choice(label, key, letters, names[default][0], format_func=letters.get)]


def scores(result: Comparison, photos: PhotoSet) -> None:
    heading(f"Metrics on {len(next(iter(result.texts.values())))} images")
    note("Each score has its 95% bootstrap interval. Differences are paired; * marks p < 0.05.")
    table(result.metric_rows, "metrics", wrap=True)
    if not photos.references:
        note(NO_REFERENCES)
    warn(result.warnings)
    heading("Length and diversity")
    summaries = {name: own.summary() for name, own in result.scores.items()}
    rows = [{"System": name} | {f: own[f] for f in _DIVERSITY} for name, own in summaries.items()]
    table(rows, "diversity", wrap=True)
    for column, (figure, title, unit, file) in zip(st.columns(2), _HISTOGRAMS, strict=True):
        values = {name: [row[figure] for row in own] for name, own in result.per_image.items()}
        with column:
            chart(figures.histograms(values, title, unit), file)


def vocabulary(result: Comparison, photos: PhotoSet) -> None:
    tokens = {name: own.tokens for name, own in result.scores.items()}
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
    with left:
        one = _system("One", "one", list(counts), 0)
    with right:
        other = _system("The other", "other", list(counts), len(result.evaluation.systems) - 1)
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
    texts, names = result.texts, list(result.evaluation.systems)
    measures: dict[str, dict[str, dict[str, float]]] = {}  # measure, system, image
    for name in names:
        labels = shown_figures(result.scores[name], _RANKED)
        for row in result.per_image[name]:
            for figure, label in labels.items():
                if row.get(figure) is not None:
                    by_image = measures.setdefault(label, {}).setdefault(name, {})
                    by_image[row["image_id"]] = row[figure]
    columns = st.columns(4)
    with columns[0]:
        system = _system(f"Gain over {names[0][0]} of", "gain", names, -1)
    with columns[1]:
        measure = choice("In", "measure", measures)
    with columns[2]:
        order = choice("Order", "order", ["Worst first", "Best first"])
    wanted = set(words(kept(columns[3].text_input, "With the word", "word", "")))
    values = measures[measure]
    base = values.get(names[0], {})
    gains = {i: own - base[i] for i, own in values.get(system, {}).items() if i in base}
    images = [
        i
        for i in sorted(gains, key=gains.__getitem__, reverse=order == "Best first")
        if any(wanted <= set(words(own[i])) for own in texts.values())
    ]
    pages = max((len(images) - 1) // _PAGE + 1, 1)
    start, bounds = 0, {"min_value": 1, "max_value": pages}
    if pages > 1:
        number = kept(st.number_input, f"Page, of {pages}", "page", 1, width=160, **bounds)
        start = _PAGE * (number - 1)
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
