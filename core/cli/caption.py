from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from core.batch.files import Sidecars, caption_files
from core.cli.console import progress_bars, say
from core.cli.parser import given
from core.formats.export import render, shared_ids
from core.formats.photos import expand_folders
from core.pipeline import Pipeline
from core.support.errors import ParacapError, SettingError
from core.support.scratch import replacing


def run(args: Namespace) -> int:
    paths = expand_folders(args.photos)
    if args.format == "coco" and (shared := shared_ids(map(str, paths))):
        raise SettingError(
            f"several photos would have the image_id {shared[0]}; rename them, or use --format json"
        )
    if args.output and (
        args.output.is_dir() or args.output.resolve() in {path.resolve() for path in paths}
    ):
        raise SettingError(f"{args.output}: --output must be a file, and not one of the photos")
    pipeline = Pipeline(args.model, args.device)
    settings = pipeline.settings(**given(args))
    sidecars = Sidecars(paths, args.overwrite) if args.sidecars else None
    failures = captioned = 0

    def records() -> Iterator[dict[str, Any]]:
        nonlocal failures, captioned
        for record in caption_files(
            pipeline, [(str(path), path) for path in paths], settings, progress
        ):
            try:
                if "error" in record:
                    raise ParacapError(record["error"])
                captioned += 1
                if sidecars:
                    sidecars.write(record["image"], record["caption"])
            except (ParacapError, OSError) as error:
                failures += 1
                say(f"paracap: {error}")
            yield record

    with progress_bars() as progress:
        chunks = render(records(), args.format, named=paths != args.photos[:1])
        if args.output:
            # Excel reads a CSV as UTF-8 only if it has the byte-order mark.
            encoding = "utf-8-sig" if args.format == "csv" else "utf-8"
            with (
                replacing(args.output) as scratch,
                scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
            ):
                file.writelines(chunks)
                if not captioned and args.output.exists():
                    raise ParacapError(
                        f"{args.output}: kept as it was, since no photo could be read"
                    )
        else:
            for chunk in chunks:
                print(chunk, end="", file=sys.stdout, flush=True)
    return int(failures > 0)
