"""A run's plan, its `run.json`: made from a call, or read back and held against one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from core.models.catalogue import CAPTIONERS, CONFIG, find_model, kind_of
from core.models.checkpoint import revision_of, weights_digest
from core.support.errors import ParacapError, SettingError
from core.support.storage import read_document
from core.training.runs import Run
from core.training.settings import (
    CHANGE_ON_RESUME,
    FIXED_BY_CHECKPOINT,
    TASKS,
    architectures,
    preset_settings,
)

Plan = dict[str, Any]

_PATHS = ("base", "word_model", "more_text", "labels")
_STARTS = {
    "xe": CAPTIONERS,
    "scst": CAPTIONERS,
    "feedback": ("vlm",),
}  # other tasks: their own kind


def starts_of(task: str) -> Sequence[str]:
    """The kinds of checkpoint that a task can start from."""
    return _STARTS.get(task, (task,))


def architecture_of(name: str) -> str:
    """A checkpoint's architecture, as the training settings name it."""
    document = read_document(find_model(name) / CONFIG, "checkpoint")
    if document.get("kind") == "language":
        return "english" if document.get("model", {}).get("english") else "plain"
    return str(document.get("kind"))


def _anchored(given: dict[str, Any]) -> dict[str, Any]:
    """A run and its checkpoints must find these files and folders again from anywhere."""
    found = [name for name in _PATHS if given.get(name) and Path(given[name]).exists()]
    return given | {name: str(Path(given[name]).resolve()) for name in found}


def new_plan(
    task: str, data: Path | None, init: str | None, preset: str, given: dict[str, Any]
) -> Plan:
    if data is None:
        raise SettingError("a new run needs --data, a prepared data set")
    if task == "scst" and not init:
        raise SettingError("scst needs --init, a captioner that was trained with xe")
    if init and kind_of(init) not in starts_of(task):
        raise SettingError(f"{init}: train {task} cannot start from a {kind_of(init)} model")
    if init and (fixed := given.keys() & FIXED_BY_CHECKPOINT):
        raise SettingError(f"{min(fixed)} is fixed by the checkpoint that --init names")
    architecture = architecture_of(init) if init else given.get("architecture")
    if architecture not in architectures(task):
        architecture = architectures(task)[0]  # a wrong one is refused with the other settings
    return {
        "task": task,
        "data": str(data.resolve()),
        "init": init and str(find_model(init).resolve()),
        "init_digest": init and weights_digest(revision_of(init)),
        "architecture": architecture,
        "preset": preset,
        "settings": preset_settings(task, preset, architecture).updated(_anchored(given)).as_dict(),
    }


def _starts_from(plan: Plan, init: str) -> bool:
    """By the weights where the plan has their digest, so a checkpoint may move but not change."""
    start = Path(plan["init"] or "")
    names = (start, start.parent) if start.name in ("best", "last") else (start,)
    try:
        revision = revision_of(init)
    except ParacapError:  # a saved run needs it no more, so it may be gone
        return any(Path(init).resolve() == name or init == name.name for name in names)
    if plan.get("init_digest"):
        return bool(weights_digest(revision) == plan["init_digest"])
    return revision.folder in names or revision.folder.parent in names[1:]


def difference(plan: Plan, init: str | None, wanted: dict[str, Any]) -> str:
    """The first way in which a stored plan is not what is wanted, or "" if there is none."""
    # A setting that is newer than the plan had its default then.
    stored = TASKS[plan["task"]]().as_dict() | plan | plan["settings"]
    for name, value in wanted.items():
        if value != stored.get(name):
            return f"its {name} is {stored.get(name)}, not {value}"
    if init and not _starts_from(plan, init):
        start = f"the weights that {plan['init']} had then" if plan["init"] else "a new model"
        return f"it started from {start}, not from those of {init}"
    return ""


def resumed_plan(
    run: Run,
    task: str,
    data: Path | None,
    init: str | None,
    preset: str | None,
    given: dict[str, Any],
) -> Plan:
    plan, given = run.plan(), _anchored(given)
    fixed = {name: value for name, value in given.items() if name not in CHANGE_ON_RESUME}
    if why := difference(plan, init, {"task": task, "preset": preset or plan["preset"]} | fixed):
        raise SettingError(
            f"{run.folder}: {why}; only {', '.join(CHANGE_ON_RESUME)} can change on resume"
        )
    return plan | {
        "settings": plan["settings"] | given,
        "data": str(data.resolve()) if data else plan["data"],
    }
