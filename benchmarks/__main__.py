"""`python -m benchmarks`: exits with 1 if a ratio misses its target."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import torch

from benchmarks import default, peer, ratios
from benchmarks.timing import Timing, Unavailable
from core.kernels.devices import pick_device

# Each target is the least ratio of the yardstick's seconds to ours.
ALL: dict[str, tuple[Callable[[torch.device], Timing], float]] = {
    "photo": (default.photo, 1 / 0.4),
    "folder": (default.folder, 1 / 0.7),
    "start": (default.start, 1 / 0.5),
    "one_paragraph": (peer.one_paragraph, 1),
    "seven_paragraphs": (peer.seven_paragraphs, 1.5),
    "xe_step": (ratios.xe_step, 0.45),
    "greedy_batch": (ratios.greedy_batch, 0.55),
    "xe_step_exact": (partial(ratios.xe_step, rounded=False), 0.45),
    "greedy_batch_exact": (partial(ratios.greedy_batch, rounded=False), 0.55),
    "selection": (ratios.selection, 5),
    "reward": (ratios.reward, 5),
    "vlm_samples": (ratios.vlm_samples, 1.5),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(ALL)} (default: all)")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device")
    args = parser.parse_args()
    if unknown := set(args.names) - set(ALL):
        parser.error(f"no benchmark is called {unknown.pop()}")
    rows: list[dict[str, Any]] = []
    for name in args.names or ALL:
        print(f"{name}…", file=sys.stderr)
        measure, target = ALL[name]
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # no row affects the next
                ours, theirs, yardstick = fresh.submit(measure, pick_device(args.device)).result()
        except Unavailable as error:
            if args.names:
                parser.error(f"{name} {error}")
            print(f"left out: it {error}", file=sys.stderr)
            continue
        rows.append(
            {
                "name": name,
                "ratio": theirs / ours,
                "target": target,
                "seconds": ours,
                "yardstick_seconds": theirs,
                "yardstick": yardstick,
            }
        )
    if args.json:
        print(json.dumps(rows, indent=1))
    else:
        print(f"{'name':20}{'ratio':>7}{'target':>8}{'ours, s':>10}{'theirs, s':>11}  yardstick")
        for row in rows:
            print(
                "{name:20}{ratio:7.2f}{target:8.2f}{seconds:10.4f}{yardstick_seconds:11.4f}  {yardstick}".format(
                    **row
                )
            )
    return int(any(row["ratio"] < row["target"] for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
