"""Model-labelled training paragraphs: a strong captioner describes the unlabelled photos."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from core.batch.files import failure
from core.datasets.dataset import Dataset, Item
from core.datasets.subjects import StoredSubject
from core.evaluation.store import CandidateStore
from core.pipeline import Pipeline
from core.settings import Settings
from core.sources.request import Request
from core.support.errors import ParacapError
from core.support.flow import Job
from core.support.progress import Progress, silent
from core.support.team import ALONE, Team


def _write(
    store: CandidateStore,
    teacher: Pipeline,
    items: list[Item],
    settings: Settings,
    team: Team,
    concurrency: int,
) -> None:
    """Add the missing paragraphs to the leader's store. A failure is raised after the last photo."""
    journal = teacher.source.journal(store.dataset.folder / "candidates", Request.of(settings))
    new = team.agreed(lambda: [asdict(item) for item in items if item.key not in journal])

    def load(item: dict[str, Any]) -> StoredSubject:
        return StoredSubject(store.dataset, Item(**item), teacher.device)

    def finish(subject: StoredSubject) -> dict[str, Any]:
        try:
            return {"key": subject.digest, "texts": teacher.written(subject, settings)}
        except ParacapError as error:
            return {"error": failure(subject.name, error)}

    def keep(result: dict[str, Any]) -> None:
        if "texts" in result:
            journal[result["key"]] = result["texts"]

    identity, size = teacher.portable_identity, teacher.batch_size(settings)
    ahead = teacher.ahead(settings, rate=False)
    job = Job("Captioning", new, identity, size, load, ahead, finish, keep, concurrency)
    if errors := [one["error"] for one in job.results(store.progress, team) if "error" in one]:
        raise ParacapError(f"{errors[0]} ({len(errors)} of {len(new)} photos have no caption)")


def label(
    dataset: Dataset,
    teacher: Pipeline,
    limit: int | None = None,
    progress: Progress = silent,
    team: Team = ALONE,
    concurrency: int = 1,
) -> Dataset:
    """Move the first unlabelled photos into the train split, with the teacher's greedy paragraph."""
    store, settings = CandidateStore(dataset, progress), teacher.settings(method="greedy")
    chosen = dataset.split("unlabelled")[:limit]
    _write(store, teacher, chosen, settings, team, concurrency)
    if not team.leads:
        return dataset
    written = store.captions(teacher, chosen, settings)
    items = [
        replace(item, split="train", paragraphs=[written[item.id]], labelled_by=teacher.name)
        if item.split == "unlabelled" and written.get(item.id)
        else item
        for item in dataset.items
    ]
    dataset = replace(dataset, items=items)
    dataset.save()
    return dataset
