from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from core.batch.audit import Record, audit
from core.cli.console import progress_bars, result_file, say, show
from core.cli.inputs import given_columns, given_concurrency
from core.formats.collections import Entry, Source, read_source
from core.formats.export import csv_lines
from core.formats.sidecars import sidecar_files
from core.selection.checker import Checker
from core.selection.truth import DOUBTFUL_TRUTH
from core.support.errors import ParacapError, SettingError
from core.support.progress import silent


def _name(entry: Entry) -> str:
    """The photo's path, from the working folder if it lies below that."""
    if entry.photo is None:
        return entry.file or entry.id
    here = Path.cwd().resolve()
    return str(entry.photo.relative_to(here) if entry.photo.is_relative_to(here) else entry.photo)


def _check_output(output: Path, path: Path, source: Source) -> None:
    photos = [entry.photo for entry in source.entries if entry.photo]
    inputs = [path, *source.files, *photos, *(file for p in photos for file in sidecar_files(p))]
    if output.is_dir() or (output.exists() and output.resolve() in map(Path.resolve, inputs)):
        raise SettingError(f"{output}: --output must be a file, and not one of the inputs")


def _closing_line(report: Record) -> str:
    return (
        f"Expected to be false: {report['doubt']:.0f}% of the sentences. Captions: "
        f"{len(report['checked'])}; sentences: {report['sentences']}; doubtful, with a truth "
        f"under {DOUBTFUL_TRUTH:g}: {report['doubtful']}."
    )


def _text(report: Record) -> Iterator[str]:
    for caption in report["checked"]:
        doubted = [one for one in caption["sentences"] if one["truth"] < DOUBTFUL_TRUTH]
        if doubted:
            yield f"{caption['image']}\n"
        for one in sorted(doubted, key=lambda one: one["truth"]):
            words = f"  [{', '.join(one['doubtful'])}]" if one["doubtful"] else ""
            yield f"  {one['truth']:.2f}  {one['text']}{words}\n"
    yield _closing_line(report) + "\n"


def _csv(report: Record) -> Iterator[str]:
    rows: list[Record] = [
        {
            "image": caption["image"],
            "claim": one["text"],
            "truth": round(one["truth"], 4),
            "doubtful": " ".join(one["doubtful"]),
        }
        for caption in report["checked"]
        for one in caption["sentences"]
    ]
    rows.sort(key=lambda row: row["truth"])
    return csv_lines(("image", "claim", "truth", "doubtful", "error"), rows + report["errors"])


def _json(report: Record) -> Iterator[str]:
    yield json.dumps(report, indent=1, ensure_ascii=False) + "\n"


def run(args: Namespace) -> int:
    source = read_source(args.source, args.photos, given_columns(args))
    if args.output:
        _check_output(args.output, args.source, source)
    checker = Checker(args.checker, args.device, args.base_url)
    if args.base_url and not checker.name.startswith("openai:") and args.team.leads:
        say("paracap: warning: --base-url has no effect without --checker openai:NAME")
    named = [(_name(entry), entry) for entry in source.entries]
    concurrency = given_concurrency(args, [checker.name], len(named))
    place = str(args.source.resolve())
    if not args.team.leads:  # its ratings go to the leader
        audit(named, checker, place, silent, args.team, concurrency)
        return 0
    say(f"paracap: read {args.source} as {source.layout}")
    for what, why in source.skipped:
        say(f"paracap: warning: {what}: left out, {why}")
    with ExitStack() as stack:
        # Opened first: a place that cannot be written is no news for the end of a long run.
        file = args.output and stack.enter_context(result_file(args.output, args.format))
        with progress_bars() as progress:
            report = audit(named, checker, place, progress, args.team, concurrency).record()
        for failure in report["errors"]:
            say(f"paracap: {failure['error']}")
        if not report["checked"]:
            raise ParacapError(f"{args.source}: no caption could be checked")
        chunks = {"text": _text, "json": _json, "csv": _csv}[args.format](report)
        if file:
            file.writelines(chunks)
        else:
            show("".join(chunks), end="")
    if file or args.format != "text":
        say(f"paracap: {_closing_line(report)}")
    return int(bool(report["errors"]))
