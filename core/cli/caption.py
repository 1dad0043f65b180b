from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from core.batch.files import Sidecars, caption_files
from core.cli.console import progress_bars, result_file, say, show
from core.cli.inputs import given_concurrency
from core.cli.parser import given
from core.formats.export import render, shared_ids
from core.formats.photos import expand_folders
from core.pipeline import Pipeline
from core.selection import webpage
from core.selection.terms import terms_in_use
from core.settings import DEFAULT_MODEL, Settings
from core.support.errors import ParacapError, ParacapWarning, SettingError
from core.support.progress import silent


def pipeline_of(args: Namespace) -> tuple[Pipeline, Settings]:
    """The call's model and settings, after a warning for each option that has no effect."""
    pipeline = Pipeline(args.model or DEFAULT_MODEL, args.device, args.base_url)
    settings = pipeline.settings(**given(args))
    unheeded = pipeline.unheeded(settings, given(args))
    if settings.alpha and pipeline.name.startswith("openai:"):  # people expect it of any model
        unheeded += pipeline.unheeded(settings, {"alpha": settings.alpha})
    named = [pipeline.name, *settings.as_dict().values()]
    if args.base_url and not any(str(name).startswith("openai:") for name in named):
        unheeded.append("--base-url has no effect without openai:NAME")
    if args.command == "evaluate" and args.photos and "doubt" in (args.metric or ["doubt"]):
        unheeded = [warning for warning in unheeded if not warning.startswith("checker ")]
    for warning in dict.fromkeys(unheeded):
        warnings.warn(warning, ParacapWarning, stacklevel=2)
    return pipeline, settings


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
    pipeline, settings = pipeline_of(args)
    checkers = [settings.checker for term in terms_in_use(settings) if term.name == "truth"]
    concurrency = given_concurrency(args, [pipeline.name, *checkers], len(paths))
    files, team = [(str(path), path) for path in paths], args.team
    if not team.leads:  # its records go to the leader
        list(caption_files(pipeline, files, settings, silent, team, concurrency))
        return 0
    general = pipeline.unheeded(settings)
    sidecars = Sidecars(paths, args.overwrite) if args.sidecars else None
    failures = captioned = 0

    def records() -> Iterator[dict[str, Any]]:
        nonlocal failures, captioned
        for record in caption_files(pipeline, files, settings, progress, team, concurrency):
            try:
                if "error" in record:
                    raise ParacapError(record["error"])
                captioned += 1
                for warning in record["warnings"]:
                    if warning not in general:
                        say(f"paracap: warning: {record['image']}: {warning}")
                if sidecars:
                    sidecars.write(record["image"], record["caption"])
            except (ParacapError, OSError) as error:
                failures += 1
                say(f"paracap: {error}")
            yield record

    with progress_bars() as progress:
        if args.format == "html":
            chunks = webpage.page_of_files(records())
        else:
            chunks = render(records(), args.format, named=paths != args.photos[:1])
        if args.output:
            with result_file(args.output, args.format) as file:
                file.writelines(chunks)
                if not captioned and args.output.exists():
                    raise ParacapError(
                        f"{args.output}: kept as it was, since no photo got a caption"
                    )
        else:
            for chunk in chunks:
                show(chunk, end="")
    return int(failures > 0)
