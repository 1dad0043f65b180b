"""`python -m benchmarks.truth`: the figures of truth in docs/results.md.

It sums up `judged.jsonl`, the blind verdicts on each system's paragraphs. With `--pairs`, it runs the
truth check on pairs of a true and a false caption instead.
"""

from __future__ import annotations

import argparse
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import plotly.graph_objects as go

import core
from core.evaluation.ranking import auc
from core.support.storage import read_lines

JUDGED = Path(__file__).with_name("judged.jsonl")
Photo = dict[str, Any]


def summary(photos: list[Photo], system: str) -> dict[str, float]:
    own = [(photo, photo["paragraphs"][system]) for photo in photos]
    judged = [photo["sentences"][place] for photo, one in own for place in one["sentences"]]
    return {
        "sentences": len(judged),
        "false": 100 * fmean(sentence["label"] == "false" for sentence in judged),
        "garbled": 100 * fmean(sentence.get("garbled", False) for sentence in judged),
        "facts": fmean(one["facts"] for _, one in own),
        "publish": 100 * fmean(one["publish"] for _, one in own),
        "restated": fmean(one["restated"] for _, one in own),
        "words": sum(len(sentence["text"].split()) for sentence in judged) / len(own),
    }


def print_judged(photos: list[Photo], systems: dict[str, dict[str, float]]) -> None:
    for name, figures in systems.items():
        print(f"{name:28}", "  ".join(f"{key} {value:.2f}" for key, value in figures.items()))
    # What only Up-Down wrote has no truth: its mistakes are too easy to find.
    rated = [s for p in photos for s in p["sentences"] if s["label"] != "empty" and "truth" in s]
    ranking = auc([s["truth"] for s in rated], [s["label"] == "true" for s in rated])
    sure = [s["label"] == "true" for s in rated if s["truth"] > 0.8]
    print(
        f"AUC {ranking:.3f} on {len(rated)}; {100 * fmean(sure):.1f}% true of {len(sure)} above 0.8"
    )


def plot(systems: dict[str, dict[str, float]], path: Path) -> None:
    from playwright.sync_api import sync_playwright

    figure, dial = go.Figure(), [name for name in systems if name.startswith("threshold")]
    for names, mode in ((dial, "lines+"), ([name for name in systems if name not in dial], "")):
        figure.add_scatter(
            x=[systems[name]["facts"] for name in names],
            y=[systems[name]["false"] for name in names],
            text=names,
            mode=mode + "markers+text",
            textposition="bottom center" if mode else "top right",
            cliponaxis=False,
        )
    figure.update_layout(
        template="simple_white",
        showlegend=False,
        xaxis_title="True facts in a paragraph",
        yaxis={"title": "False sentences, %", "rangemode": "tozero"},
        margin={"t": 30, "r": 90},
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 760, "height": 460})
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.locator(".scatterlayer .point").first.wait_for()
        page.screenshot(path=path)


def print_pairs(pairs: Path, photos: Path) -> None:
    by_photo, right = defaultdict(list), defaultdict(list)
    for pair in read_lines(pairs):
        by_photo[pair["image_id"]].append(pair)
    for image, own in by_photo.items():
        truth = core.check(
            photos / f"{image}.jpg", [p[key] for p in own for key in ("true", "false")]
        )
        for pair, true, false in zip(own, truth[::2], truth[1::2], strict=True):
            for kind in ("all", pair["kind"]):
                right[kind].append(true > false)
    for kind, results in right.items():
        print(f"{kind:12} {100 * fmean(results):.1f}% of {len(results)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.truth", description=__doc__)
    parser.add_argument("--plot", type=Path, metavar="PNG", help="false share against facts")
    parser.add_argument(
        "--pairs",
        type=Path,
        help="JSON lines: image_id, kind, true, false; the photos are in photos/ beside it",
    )
    args = parser.parse_args()
    if args.pairs:
        print_pairs(args.pairs, args.pairs.with_name("photos"))
        return
    photos = read_lines(JUDGED)
    systems = {name: summary(photos, name) for name in photos[0]["paragraphs"]}
    print_judged(photos, systems)
    if args.plot:
        plot(systems, args.plot)


if __name__ == "__main__":
    main()
