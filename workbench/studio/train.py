"""Train: prepare a data set, start a run, and follow it."""

from __future__ import annotations

import shlex
from typing import Any

import streamlit as st

from core.models.catalogue import SHIPPED, list_models, runs_folder
from core.support.errors import ParacapError
from core.training.plans import architecture_of, starts_of
from core.training.runs import Run
from core.training.settings import (
    FIXED_BY_CHECKPOINT,
    PRESETS,
    TASKS,
    architectures,
    preset_settings,
)
from workbench import launcher
from workbench.studio import monitor, preparing
from workbench.studio.photos import choose_dataset
from workbench.studio.widgets import folder_field, linked, note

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


def page() -> None:
    views = {"Prepare data": preparing.view, "New run": _new_run, "Runs": monitor.view}
    first = "Runs" if launcher.list_runs() else "Prepare data"
    first = st.session_state.setdefault("first-view", first)
    tabs = st.tabs(list(views), default=first, on_change="rerun", key="view", bind="query-params")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab:
                view()


def _changed_settings(task: str, preset: str, kind: str, from_checkpoint: bool) -> list[str]:
    """A field for each setting; returns the options for those that differ from the preset."""
    settings, arguments = preset_settings(task, preset, kind), []
    names = [
        n
        for n in settings.read_by(kind)
        if n not in _ASKED and not (from_checkpoint and n in FIXED_BY_CHECKPOINT)
    ]
    columns = st.columns(3)
    for index, name in enumerate(names):
        spec, usual, place = settings.options()[name], getattr(settings, name), columns[index % 3]
        label, flag = name.replace("_", " ").capitalize(), name.replace("_", "-")
        common: dict[str, Any] = {"help": spec.help, **linked(f"{task}.{kind}.{preset}.{name}")}
        value: Any
        if isinstance(usual, bool):
            value = place.selectbox(label, [usual, not usual], **common)
        elif spec.choices:
            choices = list(spec.choices)
            value = place.selectbox(label, choices, choices.index(usual), **common)
        elif isinstance(usual, str):
            value = place.text_input(label, usual, **common)
        else:
            low, high = type(usual)(spec.low), type(usual)(spec.high)
            value = place.number_input(
                label, low, high, usual, format="%g" if isinstance(usual, float) else None, **common
            )
        if value != usual:
            arguments.append(
                f"--{'no-' * (not value)}{flag}" if isinstance(usual, bool) else f"--{flag}={value}"
            )
    return arguments


def _new_run() -> None:
    side, body = st.columns([1, 2.4], gap="large")
    with side:
        dataset = choose_dataset()
        task = st.selectbox(
            "What to train",
            list(TASKS),
            format_func=lambda name: _TITLES.get(name, name),
            **linked("task"),
        )
        kinds = () if task == "scst" else architectures(task)
        fresh = {_NEW.get(kind, "A new model"): kind for kind in kinds}
        start = st.selectbox(
            "Start from",
            [*fresh, *list_models(*starts_of(task))],
            **linked("init"),
        )
        options, labels = TASKS[task].options(), None
        if reads_labels := "labels" in options:
            labels = folder_field("File of labels, on the server", "labels", options["labels"].help)
        preset = st.selectbox("Preset", list(PRESETS), **linked("preset"))
        note(f"For {PRESETS[preset]}." if preset == "small" else PRESETS[preset].capitalize() + ".")
        taken = {path.name for path in (*runs_folder().glob("*"), *SHIPPED.glob("*"))}
        free = next(name for number in range(1, 10**6) if (name := f"{task}-{number}") not in taken)
        name = st.text_input("Name of the run", placeholder=free).strip() or free
    with body:
        kind = fresh[start] if start in fresh else architecture_of(start)
        kind = kind if kind in architectures(task) else architectures(task)[0]
        command_place = st.container()
        with st.expander("Settings", expanded=True):
            changes = _changed_settings(task, preset, kind, start not in fresh)
    with command_place:
        if name in taken:
            raise ParacapError(f"{name}: a run or a shipped model has this name; choose another")
        run = Run(launcher.new_folder(runs_folder(), name))
        architecture = ["--architecture", kind] * (kind != architectures(task)[0])
        origin = architecture if start in fresh else ["--init", start]
        data = str(dataset.folder.resolve()) if dataset else "PREPARED"
        arguments = [
            "train",
            task,
            "--data",
            data,
            "--out",
            str(run.folder),
            "--preset",
            preset,
            *origin,
            *(["--labels", str(labels.resolve())] if labels else []),
            *changes,
            *launcher.server_options(),
        ]
        note("The run is this command, in a process of its own:")
        st.code(shlex.join(["paracap", *arguments]), language=None, wrap_lines=True)
        st.button(
            "Start training",
            type="primary",
            disabled=dataset is None or (reads_labels and labels is None),
            on_click=_start,
            args=(run, arguments),
        )


def _start(run: Run, arguments: list[str]) -> None:
    launcher.launch(run, arguments)
    st.session_state.update(view="Runs", run=run.folder.name)
