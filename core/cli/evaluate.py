from __future__ import annotations

import json
from argparse import Namespace
from typing import Any

from core.cli.console import progress_bars, say, show
from core.cli.inputs import read_tables
from core.cli.parser import given
from core.evaluation.evaluate import (
    Evaluation,
    as_predictions,
    as_references,
    evaluate_systems,
    seen_warning,
)
from core.evaluation.metrics import MEANS, METRICS, Scorer
from core.formats.export import csv_lines
from core.formats.pairing import pair
from core.formats.tables import Row
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress
from core.support.storage import write_text


def run(args: Namespace) -> int:
    if bool(args.predictions) == bool(args.model):
        raise SettingError("give either --predictions, or --model with --data")
    if args.model and not args.data:
        raise SettingError("--model needs --data, a prepared data set")
    if not (args.references or args.data):
        raise SettingError("give the references: --references FILE, or --data DIR")
    if given(args) and not args.model:
        raise SettingError("captioning settings need --model")
    inputs = [path.resolve() for path in (args.references, args.predictions, args.baseline) if path]
    if args.per_image and args.per_image.resolve() in inputs:
        raise SettingError(f"{args.per_image}: --per-image would replace one of the inputs")
    name, baseline = (
        str(args.predictions or args.model),
        args.baseline and f"baseline {args.baseline}",
    )
    tables = read_tables(
        args, {"references": "reference", "predictions": "prediction", "baseline": "prediction"}
    )
    given_rows = {option: table.rows for option, table in tables.items()}
    with progress_bars() as progress:
        source, warnings = "", list[str]()
        if args.data:
            captions, own, source, warnings = _from_data(args, progress)
            given_rows = {"references": own, "predictions": captions} | given_rows
        names = {"predictions": name} | ({"baseline": baseline} if baseline else {})
        pairing = pair(given_rows["references"], {names[o]: given_rows[o] for o in names})
        warnings += [*(line for t in tables.values() for line in t.warnings), *pairing.notes]
        systems = {one: as_predictions(rows, one) for one, rows in pairing.systems.items()}
        predictions = systems[name]
        result = evaluate_systems(systems, as_references(pairing.references), Scorer(), progress)
    summary = Evaluation(result.systems, [*warnings, *result.warnings]).summary(
        name, baseline, source
    )
    for warning in summary["warnings"]:
        say(f"paracap: warning: {warning}")
    if args.per_image:
        rows = [
            row | {"caption": predictions[row["image_id"]]}
            for row in result.systems[name].per_image()
        ]
        write_text(args.per_image, "\ufeff" + "".join(csv_lines(list(rows[0]), rows)))
    show(json.dumps(summary, indent=1) if args.format == "json" else _table(summary))
    return 0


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
    source = "|".join(
        f"{k}:{v}"
        for k, v in {"split": args.split, "model": args.model, **settings.as_dict()}.items()
    )
    rows = [Row(item.id, captions[item.id], item.photo) for item in items]
    return rows, references, source, seen_warning(args.model, pipeline.source.seen, items)


def _table(summary: dict[str, Any]) -> str:
    lines = [
        f"{'':28}{'score':>7}  {'95% interval':16}"
        + ("  against the baseline" if "paired" in summary else "")
    ]
    for name in (*METRICS, *MEANS):
        if summary[name] is None:
            continue
        low, high = summary["intervals"][name]
        lines.append(f"{name:28}{summary[name]:7.2f}  {f'{low:.2f} to {high:.2f}':16}")
        if "paired" in summary:
            lines[-1] += "  {difference:+.2f} ({low:+.2f} to {high:+.2f}), p = {p:.3f}".format(
                **summary["paired"][name]
            )
    lines += [f"{name:28}{summary[name]:7}" for name in ("unique_words", "images")]
    return "\n".join([*map(str.rstrip, lines), summary["signature"]])
