from __future__ import annotations

import json
from argparse import Namespace

from core.cli.console import progress_bars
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
    with progress_bars() as progress:
        failures = []
        if args.download:
            failures = download_stanford(args.source, args.mirror, not args.features, progress)
        dataset = prepare(
            args.source,
            args.out,
            device,
            photos=args.photos,
            features=args.features,
            encoder=args.encoder or DEFAULT_ENCODER,
            stand_ins=args.stand_ins,
            unlabelled=args.unlabelled,
            seed=args.seed,
            progress=progress,
        )
        if args.label_with:
            dataset = label(
                dataset,
                Pipeline(args.label_with, args.device, args.base_url),
                args.label_limit,
                progress,
            )
    if args.format == "json":
        print(json.dumps(dataset.summary() | {"failed_downloads": failures}, indent=1))
    else:
        _print_summary(dataset)
        if failures:
            print(
                f"{len(failures)} photos could not be downloaded ({failures[0]}); run again to retry"
            )
    return int(bool(failures))


def _print_summary(dataset: Dataset) -> None:
    summary = dataset.summary()
    for split, counts in summary["splits"].items():
        extras = [
            f"{counts[k]} {name}"
            for k, name in (("stand_ins", "stand-ins"), ("model_labelled", "model-labelled"))
            if counts[k]
        ]
        print(
            ", ".join(
                [
                    f"{split}: {counts['images']} images",
                    f"{counts['paragraphs']} paragraphs",
                    *extras,
                ]
            )
        )
    if summary["unlabelled"]:
        print(f"unlabelled: {summary['unlabelled']} photos")
    for reason, count in summary["skipped"].items():
        examples = [what for what, why in dataset.skipped if why == reason][:3]
        print(f"skipped {count}, {reason}: {', '.join(examples)}{', …' * (count > 3)}")
    if NO_PHOTO in summary["skipped"]:
        print(
            "Name the photos' folder with --photos, or keep training paragraphs without one with --stand-ins."
        )
    if dataset.skipped:
        print(f"{dataset.folder / INDEX} lists all that was skipped.")
