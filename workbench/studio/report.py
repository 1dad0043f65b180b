"""A report of `paracap reproduce`, inside Compare."""

from __future__ import annotations

import streamlit as st

from core.papers.report import REPORT, Report
from workbench.studio.widgets import chart, folder_field, heading, note, table


def view() -> None:
    path = folder_field("A report's folder", "report", "What `paracap reproduce --out` made.")
    if path is None:
        note(
            "This command writes both papers' tables for a prepared data set. Then name its folder above."
        )
        st.code("paracap reproduce --data PREPARED --out REPORT", language=None)
        return
    report = Report.open(path / REPORT if path.is_dir() else path)
    note(report.setting)
    for index, section in enumerate(report.sections):
        heading(section.title)
        note(section.note)
        table(section.rows, f"table-{index + 1}")
        if section.plot:
            chart(section.figure(), f"figure-{index + 1}")
