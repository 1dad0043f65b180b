"""Explore: what each setting does, and why each sentence won."""

from __future__ import annotations

import streamlit as st

from workbench.studio import steps, sweep
from workbench.studio.photos import choose_photos
from workbench.studio.widgets import system_controls


def page() -> None:
    side, body = st.columns([1, 3.4], gap="large")
    with side:
        photos = choose_photos()
        model, settings = system_controls()
    views = {
        "Sweep": sweep.view,
        "Step through": steps.model_view,
        "Your own text": steps.own_text_view,
    }
    for tab, view in zip(
        body.tabs(list(views), on_change="rerun", key="view", bind="query-params"),
        views.values(),
        strict=True,
    ):
        if tab.open:
            with tab:
                view(photos, model, settings)
