from __future__ import annotations

import json
from argparse import Namespace

from core.cli.console import progress_bars, show
from core.cli.inputs import given_columns, given_concurrency
from core.datasets.dataset import INDEX, Dataset
from core.datasets.download import download_stanford
from core.datasets.prepare import NO_PHOTO, prepare
from core.kernels.devices import pick_device
from core.models.encoders import DEFAULT_ENCODER
from core.pipeline import Pipeline
from core.support.errors import SettingError
from core.training.labelling import label


def run(args: Namespace) -> int:
    if args.label_with and not args.unlabelled:
        raise SettingError("--label-with needs --unlabelled, the photos to describe")
    device = pick_device(args.device)
    team, concurrency = args.team, given_concurrency(args, [args.label_with], args.label_limit)
    with progress_bars() as progress:
        failures = []
        if args.download:
            failures = team.agreed(
                lambda: download_stanford(args.source, args.mirror, not args.features, progress)
            )
        dataset = prepare(
            args.source,
            args.out,
            device,
            photos=args.photos,
            columns=given_columns(args),
            features=args.features,
            encoder=args.encoder or DEFAULT_ENCODER,
            stand_ins=args.stand_ins,
            unlabelled=args.unlabelled,
            seed=args.seed,
            progress=progress,
            team=team,
        )
        if args.label_with:
            dataset = label(
                dataset,
                Pipeline(args.label_with, args.device, args.base_url),
                args.label_limit,
                progress,
                team,
                concurrency,
            )
    if not team.leads:
        return 0
    if args.format == "json":
        show(json.dumps(dataset.summary() | {"failed_downloads": failures}, indent=1))
    else:
        _print_summary(dataset)
        if failures:
            show(
                f"{len(failures)} photos could not be downloaded ({failures[0]}); run again to retry"
            )
    return int(bool(failures))


def _print_summary(dataset: Dataset) -> None:
    summary = dataset.summary()
    show(f"read as {dataset.layout}")
    for split, counts in summary["splits"].items():
        extras = [
            f"{counts[k]} {name}"
            for k, name in (("stand_ins", "stand-ins"), ("model_labelled", "model-labelled"))
            if counts[k]
        ]
        show(
            ", ".join(
                [
                    f"{split}: {counts['images']} images",
                    f"{counts['paragraphs']} paragraphs",
                    *extras,
                ]
            )
        )
    if summary["unlabelled"]:
        show(f"unlabelled: {summary['unlabelled']} photos")
    for reason, count in summary["skipped"].items():
        examples = [what for what, why in dataset.skipped if why == reason][:3]
        show(f"skipped {count}, {reason}: {', '.join(examples)}{', …' * (count > 3)}")
    if empty := [split for split in ("train", "val") if not summary["splits"][split]["images"]]:
        show(f"No image is in {' or '.join(empty)}; a split column overrides what names state.")
    if NO_PHOTO in summary["skipped"]:
        show(
            "Name the photos' folder with --photos, or keep training paragraphs without one with --stand-ins."
        )
    if dataset.skipped:
        show(f"{dataset.folder / INDEX} lists all that was skipped.")
