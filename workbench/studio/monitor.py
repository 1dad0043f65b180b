"""Train's view of runs. It reads only their folders, so it finds them again after any restart."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import streamlit as st

from core.training.runs import Run
from workbench import launcher
from workbench.context import context
from workbench.studio import figures
from workbench.studio.jobs import duration
from workbench.studio.photos import PhotoSet
from workbench.studio.widgets import chart, download_csv, example, heading, linked, note, problem

_ACTIVE = ("starting", "running")
_BOOKKEEPING = frozenset("event time step steps epoch seconds_left".split())
_POINTS = 500  # on one curve


def view() -> None:
    runs = {run.folder.name: run for run in launcher.list_runs()}
    if not runs:
        note("No run yet. Prepare a data set, then start one under New run.")
        return
    left, right = st.columns(2)
    name = left.selectbox("Run", list(runs), **linked("run"))
    others = right.multiselect(
        "Overlay", [other for other in runs if other != name], **linked("overlay")
    )
    shown = [runs[name], *(runs[other] for other in others)]
    states = [launcher.status(run) for run in shown]
    _controls(shown[0], states[0])

    @st.fragment(run_every=2 if set(states) & set(_ACTIVE) else None)
    def live() -> None:
        if [launcher.status(run) for run in shown] != states:
            st.rerun()
        _progress(shown[0], states[0])
        _curves(shown)
        _samples(shown[0])

    live()


def _resume(run: Run) -> None:
    rate = st.session_state.get(f"rate-{run.folder.name}")
    changes = [] if rate is None else [f"--learning-rate={rate}"]
    launcher.launch(
        run,
        [
            "train",
            run.plan()["task"],
            "--out",
            str(run.folder),
            "--resume",
            *changes,
            *launcher.server_options(),
        ],
    )


def _controls(run: Run, state: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if state in _ACTIVE:
            st.button(
                "Stop", on_click=run.request_stop, disabled=state == "starting", help="Saves first."
            )
        elif state != "finished" and run.plan_file.exists():
            st.button("Resume", type="primary", on_click=_resume, args=(run,))
            rate = float(run.plan()["settings"]["learning_rate"])
            st.number_input(
                "Learning rate",
                1e-9,
                1.0,
                rate,
                format="%g",
                key=f"rate-{run.folder.name}",
                width=200,
            )


def _progress(run: Run, state: str) -> None:
    log, output = run.log(), launcher.console(run)
    last = next((record for record in reversed(log) if record["event"] == "step"), None)
    text = state.capitalize()
    if last:
        text += f": step {last['step']} of {last['steps']}, epoch {last['epoch']:.1f}"
        text += f", about {duration(last['seconds_left'])} left" * (state == "running")
    st.progress(last["step"] / last["steps"] if last else 0.0, text)
    if state == "finished" and run.folder.name in context.models():
        note(f"{run.folder.name} is now in every model list.")
    if state == "failed":
        problem(
            (log[-1].get("error") if log else None)
            or next(reversed(output), "It ended without a message.")
        )
    if state == "interrupted":
        problem("The process ended without saving. Resume goes on from the last save.")
    with st.expander("Log"):
        st.code("\n".join(output) or "Nothing yet.", language=None, height=240)
        download_csv(log, "log")


def _curves(runs: list[Run]) -> None:
    curves: dict[str, dict[str, Any]] = {}
    for run in runs:
        for record in run.log():
            if record["event"] in ("step", "validation"):
                for name in (name for name in record if name not in _BOOKKEEPING):
                    title = f"{'Training' if record['event'] == 'step' else 'Validation'} {name}"
                    xs, ys = curves.setdefault(title, {}).setdefault(run.folder.name, ([], []))
                    xs.append(record["epoch"])
                    ys.append(record[name])
    columns = st.columns(3)
    for index, (title, series) in enumerate(curves.items()):
        thinned = {
            n: (xs[:: len(xs) // _POINTS + 1], ys[:: len(xs) // _POINTS + 1])
            for n, (xs, ys) in series.items()
        }
        with columns[index % 3]:
            chart(
                figures.lines(thinned, title, "epoch", dots=title.startswith("Validation")), title
            )


def _samples(run: Run) -> None:
    samples = run.samples()
    latest = [sample for sample in samples if sample["step"] == samples[-1]["step"]]
    if latest:
        heading("Validation photos, as last captioned")
    photos = PhotoSet(None, {sample["image"]: Path(sample["photo"]) for sample in latest})
    for sample in latest:
        example(
            sample["image"],
            photos.picture(sample["image"]),
            [(f"Epoch {sample['epoch']:g}", sample["caption"])],
        )
