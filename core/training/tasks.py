"""Starting and resuming a run: from a task's name to its objective, in the loop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from core.datasets.dataset import Dataset
from core.models.base import Captioner
from core.models.checkpoint import load_model
from core.models.relatedness import RelatednessScorer
from core.models.updown import UpDown
from core.models.vlm import Vlm, VlmConfig
from core.support.errors import ParacapError, SettingError, first_line
from core.support.progress import Progress, silent
from core.support.storage import write_document
from core.training import settings as kinds
from core.training.corpus import Corpus
from core.training.feedback import feedback
from core.training.language import discrimination, read_texts
from core.training.loop import Listener, Trainer
from core.training.objective import Objective
from core.training.plans import new_plan, resumed_plan
from core.training.relatedness import Calibration, make_trials, new_scorer
from core.training.runs import Run
from core.training.scst import SelfCritical
from core.training.settings import (
    TASKS,
    LoopSettings,
)
from core.training.truth import verification
from core.training.workers import join_workers
from core.training.xe import CrossEntropy, learn_collocations, new_updown


def train(
    task: str,
    data: Path | None,
    out: Path,
    device: torch.device,
    *,
    init: str | None = None,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    resume: bool = False,
    progress: Progress = silent,
    listen: Listener = lambda record: None,
    warn: Callable[[str], None] = lambda warning: None,
) -> str:
    """Return "finished" or "stopped". With `resume`, a run that does not exist yet is started."""
    run, given = Run(out), {k: v for k, v in (changes or {}).items() if v is not None}
    with join_workers(device) as workers, ExitStack() as stack:
        if run.is_claimed():
            raise run.taken()
        stored = run.plan_file.is_file() and run.plan_file.read_bytes()
        if run.plan_file.exists() and resume:
            plan = resumed_plan(run, task, data, init, preset, given)
        elif out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
            raise SettingError(
                f"{out}: not empty; add --resume to go on with a run, or choose another --out"
            )
        else:
            plan = new_plan(task, data, init, preset or "small", given)
        settings, folder = TASKS[task]().updated(plan["settings"]), Path(plan["data"])
        if workers.leads and (architecture := plan.get("architecture")):
            for name in sorted(given.keys() - set(settings.read_by(architecture))):
                warn(f"{name} has no effect on a model of the {architecture} architecture")
        if isinstance(settings, kinds.LanguageSettings):
            dataset = read_texts(folder, settings.more_text)
        else:
            dataset = Dataset.open(folder)
        if plan.setdefault("data_digest", dataset.digest) != dataset.digest:
            raise ParacapError(f"{dataset.folder}: not the data that this run started on")
        workers.total({"all have read the plan": 0})
        if workers.leads:
            stack.enter_context(run.claimed())
            if stored != (run.plan_file.is_file() and run.plan_file.read_bytes()):
                raise run.taken()  # it came and went while this one was reading the data
            stack.enter_context(_recording_failure(run))
            run.stop_file.unlink(missing_ok=True)
            write_document(run.plan_file, "run", plan)

        def report(what: str, done: int, total: int) -> None:
            if run.stop_file.exists():
                raise KeyboardInterrupt
            progress(what, done, total)

        with workers.leader_first():
            torch.manual_seed(settings.seed)
            # A saved run needs its starting checkpoint no more.
            start = str(out.resolve() / "last") if run.state_file.exists() else plan["init"]
            objective = _objective(settings, dataset, start, device, report)
        return Trainer(objective, settings, run, workers, listen).train(
            stack.enter_context(_interruption())
        )


def _objective(
    settings: LoopSettings,
    dataset: Dataset,
    init: str | None,
    device: torch.device,
    progress: Progress,
) -> Objective:
    objective: Objective
    if isinstance(settings, kinds.LanguageSettings):
        objective = discrimination(settings, dataset, init, device)
    elif isinstance(settings, kinds.FeedbackSettings):
        objective = feedback(settings, dataset, init, device, progress)
    elif isinstance(settings, kinds.TruthSettings):
        objective = verification(settings, dataset, init, device, progress)
    elif isinstance(settings, kinds.RelatednessSettings):
        scorer = (
            load_model(init, RelatednessScorer, device) if init else new_scorer(dataset).to(device)
        )
        trials = (
            make_trials(scorer, dataset, s, settings.sentences, progress) for s in ("train", "val")
        )
        objective = Calibration(scorer, *trials)
    else:
        assert isinstance(settings, kinds.CaptionerSettings)
        objective = _captioner(settings, dataset, init, device, progress)
    objective.model.seen |= {mark for item in dataset.split("train") for mark in item.fingerprints}
    return objective


def _captioner(
    settings: kinds.CaptionerSettings,
    dataset: Dataset,
    init: str | None,
    device: torch.device,
    progress: Progress,
) -> Objective:
    model: Captioner | None = load_model(init, Captioner, device) if init else None  # type: ignore[type-abstract]
    if model is None and isinstance(settings, kinds.XeSettings) and settings.architecture == "vlm":
        model = Vlm(VlmConfig(settings.base, rank=settings.rank, dropout=settings.dropout))
    corpus = Corpus(
        dataset, model.encoder if model else dataset.encoder, settings, device, progress
    )
    if isinstance(settings, kinds.XeSettings):
        model = (model or new_updown(corpus, settings)).to(device)
        if isinstance(model, UpDown):
            learn_collocations(model, corpus, settings)
        return CrossEntropy(model, corpus, settings.end_weight)
    assert model is not None and isinstance(settings, kinds.ScstSettings)
    if settings.pace and isinstance(model, UpDown) and not model.config.paced:
        model.add_pace()
    return SelfCritical(model, corpus, settings)


@contextmanager
def _recording_failure(run: Run) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        run.record("stopped")
        raise
    except Exception as error:
        run.record("failed", error=first_line(error))
        raise


@contextmanager
def _interruption() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a request to save and stop."""
    asked = threading.Event()
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in numbers}
    try:
        yield asked.is_set
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
