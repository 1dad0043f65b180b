"""Both papers' tables for a prepared data set. Runs and candidates on disk make it resumable."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from core.datasets.dataset import Dataset
from core.evaluation import java
from core.evaluation.evaluate import seen_warning
from core.kernels.devices import pick_device
from core.models.catalogue import find_model
from core.papers import penalty_tables, published, selection_tables
from core.papers.report import Report
from core.papers.study import Study, greedy
from core.support.errors import ParacapError
from core.support.progress import Progress, silent
from core.training.plans import difference, new_plan
from core.training.runs import Run
from core.training.tasks import train

_TABLES = (
    penalty_tables.table_1,
    penalty_tables.gains,
    penalty_tables.table_2,
    penalty_tables.table_3,
    selection_tables.discriminator_curve,
    selection_tables.table_ii,
    selection_tables.table_iv,
    selection_tables.table_v,
    selection_tables.figure_7,
    selection_tables.table_vi,
    selection_tables.own_selection,
    penalty_tables.yardsticks,
)


def reproduce(
    data: Path,
    out: Path,
    given: Mapping[str, str],
    *,
    preset: str = "small",
    train_alphas: bool = False,
    rival: Mapping[str, str] | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Report:
    """`given` names checkpoints by role: xe, scst, scst-plain, language, and consensus if wanted."""
    dataset, models = Dataset.open(data), dict(given)
    if not java.has_java():
        raise ParacapError(
            "the papers' tables need METEOR; install a Java runtime, such as OpenJDK"
        )
    if not (dataset.photos("val") and dataset.photos("test")):
        raise ParacapError(f"{data}: needs photos in both its val and its test split")
    if rival is not None and (
        missing := [item.id for item in dataset.photos("test") if item.id not in rival]
    ):
        raise ParacapError(
            f"the rival has no prediction for {len(missing)} test images, such as {missing[0]}"
        )
    for name in given.values():
        find_model(name)

    def ensure(role: str, task: str, **changes: Any) -> None:
        if role in models:
            return
        run, init = Run(out / "runs" / role), models["xe"] if task == "scst" else None
        if run.plan_file.exists():
            wanted = new_plan(task, data, init, preset, changes)["settings"]
            del wanted["save_every"]  # it leaves no trace in the weights
            why = difference(run.plan(), init, {"task": task, "preset": preset} | wanted)
            if why or run.plan()["data_digest"] != dataset.digest:
                raise ParacapError(
                    f"{run.folder}: {why or 'it was trained on other data'}; "
                    "move that run away, or choose another --out"
                )
        if not (run.plan_file.exists() and run.status() == "finished"):
            outcome = train(
                task,
                data,
                run.folder,
                pick_device(device),
                init=init,
                preset=preset,
                changes=changes,
                resume=True,
                progress=progress,
                listen=lambda record: progress(f"Training {role}", record["step"], record["steps"]),
            )
            if outcome != "finished":
                raise KeyboardInterrupt
        models[role] = str(run.folder)

    ensure("language", "language")
    ensure("xe", "xe")
    ensure("scst", "scst", alpha=2)
    ensure("scst-plain", "scst", alpha=0)
    if train_alphas:
        models |= {"scst-0": models["scst-plain"], "scst-2": models["scst"]}
        for alpha in published.TABLE_2:
            ensure(f"scst-{alpha:g}", "scst", alpha=alpha)

    study = Study(dataset, models, device, progress)
    sections = [table(study) for table in _TABLES]
    if "consensus" in models:
        sections += selection_tables.consensus_terms(study, rival)
    elif rival:
        sections.append(penalty_tables.against_rival(study, rival))
    report = Report(_setting(study), sections)
    report.save(out)
    return report


def _setting(study: Study) -> str:
    counts = study.dataset.summary()["splits"]
    train, held = counts["train"], [*study.dataset.photos("val"), *study.dataset.photos("test")]
    warnings = [
        w
        for role in ("xe", "scst", "scst-plain")
        for w in seen_warning(f"The {role} model", study.pipeline(role).source.seen, held)
    ]
    return " ".join(
        [
            f"Data: {train['images']:,} training images, {train['stand_ins']:,} of them without a photo and "
            f"{train['model_labelled']} model-labelled; {counts['val']['images']:,} for validation and "
            f"{counts['test']['images']:,} for test. Features: {study.dataset.encoder}. Metrics are × 100. "
            "The papers' figures are on the full Stanford data set, with detector features.",
            *(f"{warning}." for warning in warnings),
            f"Signature: {study.one('xe', greedy(2)).signature}",
        ]
    )
