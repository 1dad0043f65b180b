"""`python -m benchmarks`: exits with 1 if a ratio misses its target."""

from __future__ import annotations

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks import ratios
from core.kernels.devices import pick_device


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(ratios.ALL)} (default: all)")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device")
    args = parser.parse_args()
    if unknown := set(args.names) - set(ratios.ALL):
        parser.error(f"no benchmark is called {unknown.pop()}")
    rows: list[dict[str, Any]] = []
    for name in args.names or ratios.ALL:
        print(f"{name}…", file=sys.stderr)
        measure, target = ratios.ALL[name]
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # no row affects the next
            ours, theirs, yardstick = fresh.submit(measure, pick_device(args.device)).result()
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
        print(f"{'name':14}{'ratio':>7}{'target':>8}{'ours, s':>10}{'theirs, s':>11}  yardstick")
        for row in rows:
            print(
                "{name:14}{ratio:7.2f}{target:8.2f}{seconds:10.4f}{yardstick_seconds:11.4f}  {yardstick}".format(
                    **row
                )
            )
    return int(any(row["ratio"] < row["target"] for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
