"""Train's view of runs. It reads only their folders, so it finds them again after any restart."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import streamlit as st

from core.training.runs import Run, list_runs
from workbench import launcher
from workbench.context import context
from workbench.studio import figures, storage
from workbench.studio.jobs import duration
from workbench.studio.photos import PhotoSet
from workbench.studio.widgets import (
    chart,
    choice,
    download_csv,
    example,
    heading,
    kept,
    note,
    problem,
)

_ACTIVE = ("starting", "running")
_BOOKKEEPING = frozenset("event time step steps epoch seconds_left".split())
_POINTS = 500  # on one curve


def view() -> None:
    runs = {run.folder.name: run for run in list_runs()}
    if not runs:
        note("No run yet. Prepare a data set, then start one under New run.")
        return
    left, right = st.columns(2)
    with left:
        # The list's order changes as runs start, and the shown run must not.
        name = choice(
            "Run", "run", sorted(runs), st.session_state.get("shown-run", next(iter(runs)))
        )
        st.session_state["shown-run"] = name
    options = [other for other in sorted(runs) if other != name]
    others: list[str] = kept(right.multiselect, "Overlay", "overlay", [], options=options)
    shown = [runs[name], *(runs[other] for other in others)]
    outcomes = [run.outcome() for run in shown]
    _controls(shown[0], outcomes[0][0])

    is_live = any(status in _ACTIVE for status, _ in outcomes)

    @st.fragment(run_every=2 if is_live else None)
    def state() -> None:
        if [run.outcome() for run in shown] != outcomes:
            st.rerun()
        _progress(shown[0], *outcomes[0])

    @st.fragment(run_every=6 if is_live else None)  # a browser is slow to draw them
    def curves() -> None:
        _curves(shown)
        _samples(shown[0])

    state()
    curves()


def _resume(run: Run, rate_key: str) -> None:
    if run.is_active():
        return
    if not run.plan_file.exists():  # it ended before it had one
        run.job.start(run.job.arguments())
        return
    plan, rate = run.plan(), st.session_state.get(rate_key)
    is_new = rate not in (None, plan["settings"]["learning_rate"])
    command = ["train", plan["task"], "--out", str(run.folder), "--resume"]
    run.job.start([*command, *[f"--learning-rate={rate}"] * is_new, *launcher.server_options()])


def _controls(run: Run, state: str) -> None:
    """Resume and Stop keep their places, so that a double click on one never lands on the other."""
    plan = run.plan() if run.plan_file.exists() else None
    rate = plan and float(plan["settings"]["learning_rate"])
    key, is_active = f"rate-{run.folder.name}-{rate}", state in _ACTIVE
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if state != "finished":
            st.button(
                "Resume",
                type="primary",
                on_click=_resume,
                args=(run, key),
                disabled=is_active or not (plan or run.job.arguments()),
            )
            stop = run.job.cancel if state == "starting" else run.request_stop
            st.button("Stop", on_click=stop, disabled=not is_active, help="Saves first.")
            if rate and not is_active:
                st.number_input("Learning rate", value=rate, format="%g", key=key, width=200)
        storage.delete_run(run)


def _progress(run: Run, state: str, reason: str) -> None:
    log = run.log()
    last = next((record for record in reversed(log) if record["event"] == "step"), None)
    text, (what, done, total) = state.capitalize(), run.job.progress()
    if state == "running" and (run.stop_file.exists() or run.job.state() == "cancelling"):
        text = "Stopping"
    if last:
        text += f": step {last['step']} of {last['steps']}, epoch {last['epoch']:.1f}"
        text += f", about {duration(last['seconds_left'])} left" * (state == "running")
    elif state == "running" and total:
        text += f": {what.lower()}, {done} of {total}"
    st.progress(last["step"] / last["steps"] if last else 0.0, text)
    if reason:
        problem(reason)
    if state == "interrupted":
        problem("The process ended without saving. Resume goes on from the last save.")
    notes = [run.about_best()]
    if state == "finished" and run.folder.name in context.models():
        notes.append(f"{run.folder.name} is now in every model list.")
    note(" ".join(notes))
    with st.expander("Log"):
        st.code("\n".join(run.job.output()) or "Nothing yet.", language=None, height=240)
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
    best = runs[0].best().get("epoch")
    for index, (title, series) in enumerate(curves.items()):
        if index % 3 == 0:
            columns = st.columns(3)
        thinned = {
            n: (xs[:: len(xs) // _POINTS + 1], ys[:: len(xs) // _POINTS + 1])
            for n, (xs, ys) in series.items()
        }
        is_validation = title.startswith("Validation")
        figure = figures.lines(thinned, title, "epoch", dots=is_validation)
        if is_validation and best:
            line = {"dash": "dot", "color": "#888"}
            figure.add_vline(best, line=line, annotation_text="best", annotation_position="top")
        with columns[index % 3]:
            chart(figure, title)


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
