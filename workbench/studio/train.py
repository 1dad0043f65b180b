"""Train: prepare a data set, start a run, and follow it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any

import streamlit as st

from core.models.catalogue import SHIPPED, list_models, runs_folder
from core.support.errors import ParacapError, SettingError
from core.training.plans import architecture_of, starts_of
from core.training.runs import Run, list_runs
from core.training.settings import (
    FIXED_BY_CHECKPOINT,
    PRESETS,
    TASKS,
    architectures,
    preset_settings,
)
from workbench import launcher
from workbench.studio import monitor, preparing, storage
from workbench.studio.photos import choose_dataset
from workbench.studio.widgets import choice, contained, folder_field, keep, kept, note, problem

_TITLES = {
    "xe": "A captioner, with cross-entropy",
    "scst": "A captioner, self-critically",
    "language": "The language discriminator",
    "relatedness": "The relatedness scorer",
    "truth": "The truth check, on labelled sentences",
    "feedback": "A captioner, on labelled sentences",
}
_ASKED = ("architecture", "labels")  # beside the task, not among the settings
_NEW = {"vlm": "A new adapter for SmolVLM", "english": "A new model that knows spelling"}


@dataclass
class _Starts:
    """A later click stops a script at its next use of Streamlit, but never amid changing this."""

    count: int = 0
    latest: str = ""
    is_shown: bool = True


def _starts() -> _Starts:
    starts: _Starts = st.session_state.setdefault("starts", _Starts())
    return starts


def page() -> None:
    views = {
        "Prepare data": preparing.view,
        "New run": _new_run,
        "Runs": monitor.view,
        "Storage": storage.view,
    }
    first = st.session_state.setdefault("first-view", "Runs" if list_runs() else "Prepare data")
    if not (starts := _starts()).is_shown:
        keep(run=starts.latest, run_name=None)
        st.session_state["view"], starts.is_shown = "Runs", True
    tabs = st.tabs(list(views), default=first, on_change="rerun", key="view", bind="query-params")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, contained():
                view()


def _changed_settings(task: str, preset: str, kind: str, from_checkpoint: bool) -> dict[str, Any]:
    """A field for each setting; returns those that differ from the preset.

    The fields have no bounds, since the browser would hold back a value beyond them, and Start
    would take the one before.
    """
    settings, changes = preset_settings(task, preset, kind), {}
    names = [
        n
        for n in settings.read_by(kind)
        if n not in _ASKED and not (from_checkpoint and n in FIXED_BY_CHECKPOINT)
    ]
    for index, name in enumerate(names):
        if index % 3 == 0:  # row by row, so that Tab and a phone keep the order
            columns = st.columns(3)
        spec, usual = settings.options()[name], getattr(settings, name)
        label, key = name.replace("_", " ").capitalize(), f"{task}.{kind}.{preset}.{name}"
        with columns[index % 3]:
            if isinstance(usual, bool) or spec.choices:
                value = choice(label, key, spec.choices or (True, False), usual, help=spec.help)
            elif isinstance(usual, str):
                value = kept(st.text_input, label, key, usual, help=spec.help)
            else:
                form = {"format": "%g"} if isinstance(usual, float) else {"step": 1}
                value = kept(st.number_input, label, key, usual, help=spec.help, **form)
        if value != usual:
            changes[name] = value
    return changes


def _option(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    return f"--{'no-' * (not value)}{flag}" if isinstance(value, bool) else f"--{flag}={value}"


def _new_run() -> None:
    side, body = st.columns([1, 2.4], gap="large")
    with side:
        dataset = choose_dataset()
        task = choice(
            "What to train", "task", TASKS, format_func=lambda name: _TITLES.get(name, name)
        )
        kinds = () if task == "scst" else architectures(task)
        fresh = {_NEW.get(kind, "A new model"): kind for kind in kinds}
        start = choice("Start from", "init", [*fresh, *list_models(*starts_of(task))])
        options, labels = TASKS[task].options(), None
        if "labels" in options:
            labels = folder_field("File of labels, on the server", "labels", options["labels"].help)
        preset = choice("Preset", "preset", PRESETS)
        note(f"For {PRESETS[preset]}." if preset == "small" else PRESETS[preset].capitalize() + ".")
        taken = {path.name for path in (*runs_folder().glob("*"), *SHIPPED.glob("*"))}
        free = next(name for number in range(1, 10**6) if (name := f"{task}-{number}") not in taken)
        name = kept(st.text_input, "Name of the run", "run_name", "", placeholder=free).strip()
    with body:
        # The button comes first, so that nothing moves it between a typed value and the click.
        is_pressed, above = _start_button(), st.container()
        kind = fresh[start] if start in fresh else architecture_of(start)
        kind = kind if kind in architectures(task) else architectures(task)[0]
        with st.expander("Settings", expanded=True):
            changes = _changed_settings(task, preset, kind, start not in fresh)
    with above:
        architecture = ["--architecture", kind] * (kind != architectures(task)[0])
        try:
            TASKS[task].checked(changes)
            if name in taken:
                raise SettingError(
                    f"{name}: a run or a shipped model has this name; choose another"
                )
            run = Run(launcher.new_folder(runs_folder(), name or free))
        except ParacapError as error:
            problem("Nothing was started. " * is_pressed + str(error))
            return
        arguments = [
            *("train", task),
            *("--data", str(dataset.folder.resolve()) if dataset else "PREPARED"),
            *("--out", str(run.folder), "--preset", preset),
            *(architecture if start in fresh else ["--init", start]),
            *(["--labels", str(labels.resolve())] if labels else []),
            *(_option(*change) for change in changes.items()),
            *launcher.server_options(),
        ]
        if is_pressed and not dataset:
            problem("Nothing was started. It needs a prepared data set.")
        elif is_pressed and "labels" in options and not labels:
            problem("Nothing was started. It needs a file of labels.")
        elif is_pressed:
            starts = _starts()
            starts.count, starts.latest, starts.is_shown = starts.count + 1, run.folder.name, False
            run.job.start(arguments)
            st.rerun()
        note("The run is this command, in a process of its own:")
        st.code(shlex.join(["paracap", *arguments]), language=None, wrap_lines=True)


def _start_button() -> bool:
    """Each start gets a new button, or a second click would start a run under the next name."""
    starts = _starts()
    count = starts.count

    def show_if_started() -> None:
        starts.is_shown = starts.count == count

    return st.button(
        "Start training", type="primary", key=f"start-{count}", on_click=show_if_started
    )
