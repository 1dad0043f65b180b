from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from core.cli.console import progress_bars, say, show
from core.cli.inputs import read_tables
from core.cli.parser import given
from core.evaluation.chair import read_objects
from core.evaluation.evaluate import Evaluation, evaluate_systems, gather, photo_rows, seen_warning
from core.evaluation.metrics import METRICS, PLACES, usable_metrics
from core.evaluation.scorer import Scorer
from core.formats.export import csv_lines
from core.formats.tables import Row
from core.settings import Settings
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress
from core.support.storage import write_text


def _check(args: Namespace) -> None:
    if bool(args.predictions) == bool(args.model):
        raise SettingError("give either --predictions, or --model with --data or --photos")
    if args.model and not (args.data or args.photos):
        raise SettingError("--model needs --data, a prepared data set, or --photos")
    read = {name for metric in map(METRICS.named, args.metric or METRICS) for name in metric.reads}
    if not args.model and given(args).keys() - read:
        raise SettingError("captioning settings need --model")
    inputs = [
        path.resolve()
        for path in (args.references, args.predictions, args.baseline, args.objects)
        if path
    ]
    if args.per_image and args.per_image.resolve() in inputs:
        raise SettingError(f"{args.per_image}: --per-image would replace one of the inputs")


def run(args: Namespace) -> int:
    _check(args)
    name, baseline = (
        str(args.predictions or args.model),
        args.baseline and f"baseline {args.baseline}",
    )
    tables = read_tables(
        args, {"references": "reference", "predictions": "prediction", "baseline": "prediction"}
    )
    given_rows = {option: table.rows for option, table in tables.items()}
    objects = read_objects(args.objects) if args.objects else []
    photos = photo_rows(args.photos) if args.photos else []
    with progress_bars() as progress:
        source, warnings = "", list[str]()
        if args.data:
            captions, own, source, warnings = _from_data(args, progress)
            given_rows = {"references": own, "predictions": captions} | given_rows
        elif args.model:
            given_rows["predictions"], source, warnings = _from_photos(args, photos, progress)
        names = {"predictions": name} | ({"baseline": baseline} if baseline else {})
        systems, evidence, notes = gather(
            {names[o]: given_rows[o] for o in names},
            given_rows.get("references", ()),
            objects,
            photos,
        )
        warnings += [*(line for t in tables.values() for line in t.warnings), *notes]
        evidence = replace(
            evidence, options=given(args) | {name: getattr(args, name) for name in PLACES}
        )
        used = usable_metrics(evidence, args.metric)
        if not args.model and (unread := given(args).keys() - {n for m in used for n in m.reads}):
            warnings.append(f"{min(unread)} has no effect: no metric in use reads it")
        if args.model and not args.data and not any("photo" in metric.reads for metric in used):
            evidence = replace(evidence, photo={})  # they were there to be captioned
        result = evaluate_systems(systems, evidence, Scorer(), progress, args.metric)
    summary = Evaluation(result.systems, [*warnings, *result.warnings]).summary(
        name, baseline, source
    )
    for warning in summary["warnings"]:
        say(f"paracap: warning: {warning}")
    if args.per_image:
        rows = [
            row | {"caption": systems[name][row["image_id"]]}
            for row in result.systems[name].per_image()
        ]
        write_text(args.per_image, "\ufeff" + "".join(csv_lines(list(rows[0]), rows)))
    show(
        json.dumps(summary, indent=1)
        if args.format == "json"
        else _table(summary, list(result.systems[name].labels()))
    )
    return 0


def _signature(args: Namespace, settings: Settings) -> str:
    return "|".join(f"{k}:{v}" for k, v in {"model": args.model, **settings.as_dict()}.items())


def _from_photos(
    args: Namespace, photos: list[Row], progress: Progress
) -> tuple[list[Row], str, list[str]]:
    """A model's captions, its part of the signature, and why some photos got none."""
    from core.batch.files import caption_files
    from core.cli.caption import pipeline_of

    pipeline, settings = pipeline_of(args)
    files = [(row.text, Path(row.text)) for row in photos]
    records = list(zip(photos, caption_files(pipeline, files, settings, progress), strict=True))
    rows = [
        replace(row, text=record["caption"]) for row, record in records if "error" not in record
    ]
    errors = [record["error"] for _, record in records if "error" in record]
    if not rows:
        raise ParacapError(f"no photo could be captioned ({errors[0]})")
    return rows, _signature(args, settings), errors


def _from_data(args: Namespace, progress: Progress) -> tuple[list[Row], list[Row], str, list[str]]:
    """A model's captions, the split's references, the model's part of the signature, and warnings."""
    from core.cli.caption import pipeline_of
    from core.datasets.dataset import Dataset  # torch loads only when a data set is named
    from core.evaluation.store import CandidateStore

    dataset = Dataset.open(args.data)
    if not (items := dataset.photos(args.split)):
        raise ParacapError(f"{args.data}: the {args.split} split has no photos")
    references = [row for item in items for row in item.rows()]
    if not args.model:
        return [], references, f"split:{args.split}", []
    pipeline, settings = pipeline_of(args)
    captions = CandidateStore(dataset, progress).captions(pipeline, items, settings)
    source = f"split:{args.split}|{_signature(args, settings)}"
    rows = [Row(item.id, captions[item.id], item.photo) for item in items]
    return rows, references, source, seen_warning(args.model, pipeline.source.seen, items)


def _table(summary: dict[str, Any], figures: list[str]) -> str:
    lines = [
        f"{'':28}{'score':>7}  {'95% interval':16}"
        + ("  against the baseline" if "paired" in summary else "")
    ]
    for name in figures:
        if summary[name] is None or name not in summary["intervals"]:
            lines.append(f"{name:28}{'none':>7}")
            continue
        low, high = summary["intervals"][name]
        lines.append(f"{name:28}{summary[name]:7.2f}  {f'{low:.2f} to {high:.2f}':16}")
        if name in summary.get("paired", ()):
            lines[-1] += "  {difference:+.2f} ({low:+.2f} to {high:+.2f}), p = {p:.3f}".format(
                **summary["paired"][name]
            )
    lines += [f"{name:28}{summary[name]:7}" for name in ("unique_words", "images")]
    return "\n".join([*map(str.rstrip, lines), summary["signature"]])
