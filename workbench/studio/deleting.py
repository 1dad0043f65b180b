"""Deleting a stored folder from a page: its size, what depends on it, and a confirmation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import streamlit as st
from rich.filesize import decimal

from core.support.detached import DetachedJob
from core.support.errors import ParacapError, first_line
from core.support.removal import EVERYTHING, is_link, measure, remove
from workbench.studio.widgets import contained, heading, note, problem, warn


@st.cache_data(ttl=10, show_spinner=False)
def _size(folder: Path, owned: Sequence[str]) -> str:
    """Kept for a moment, since a data set has a file for each photo."""
    return decimal(measure(folder, owned)[0])


def delete_button(
    kind: str,
    folder: Path,
    *,
    name: str = "",
    owned: Sequence[str] = EVERYTHING,
    busy: Callable[[], str] = str,
    consequences: Callable[[], Sequence[str]] = tuple,
    then: Callable[[], object] = tuple,
) -> None:
    """A button with the folder's size, which asks before it deletes.

    `owned` are the patterns of the files that paracap wrote; others stay. `busy` says why the
    folder cannot go now, or ""; one whose own job runs never can. `consequences` are sentences on
    what is lost or depends on it. `then` is called once it is gone.
    """

    def refusal() -> str:
        return "It is running. Stop it first." if DetachedJob(folder).is_running() else busy()

    @st.dialog(f"Delete this {kind}?")
    def ask() -> None:
        heading(name or folder.name)
        if reason := refusal():  # asked again when the answer comes
            problem(reason)
            return
        size, others = measure(folder, owned)
        if is_link(folder):
            note(f"Only the link is deleted. {folder.resolve()} stays as it is.")
        else:
            note(f"This frees {decimal(size)} in {folder}, and cannot be undone.")
        if others:
            note(f"Files there that paracap did not make stay: {others:,}.")
        warn(consequences())
        with st.container(horizontal=True):
            confirmed = st.button("Delete for good", type="primary")
            if st.button("Keep it"):
                st.rerun()
        if confirmed:
            try:
                remove(folder, owned)
            except ParacapError as error:
                problem(str(error))
            except OSError as error:
                problem(f"{error.filename}: {first_line(error)}")
            else:
                _size.clear()
                then()
                st.rerun()

    label = f"Delete {kind} ({_size(folder, owned)})"
    if st.button(label, key=f"delete-{folder}", icon=":material/delete:"):
        ask()


@contextmanager
def stored_row(folder: Path, button: Callable[[], None]) -> Iterator[None]:
    """A folder's name above what the block draws, and its delete button beside them."""
    about, action = st.container(border=True).columns(2, vertical_alignment="center")
    with about, contained():
        heading(folder.name)
        yield
    with action, contained(), st.container(horizontal_alignment="right"):
        button()
