"""The frame around the Streamlit pages."""

from __future__ import annotations

import streamlit as st

from workbench.look import STATIC, navigation, stylesheet
from workbench.studio import batch, compare, explore, train
from workbench.studio.widgets import contained, follow_address


def main() -> None:
    pages = [
        st.Page(module.page, title=name.title(), url_path=name)
        for name, module in (
            ("explore", explore),
            ("compare", compare),
            ("batch", batch),
            ("train", train),
        )
    ]
    # The default page has no address of its own, and the root belongs to the Caption page.
    page = st.navigation(
        [st.Page(explore.page, title="Explore", url_path="home", default=True), *pages],
        position="hidden",
    )
    st.set_page_config(f"{page.title} · paracap", str(STATIC / "icon.svg"), layout="wide")
    own, script = ((STATIC / f"figures.{end}").read_text(encoding="utf-8") for end in ("css", "js"))
    st.html(f"<style>{stylesheet()}{own}</style>")
    st.html(f"{navigation(page.title)}<script>{script}</script>", unsafe_allow_javascript=True)
    follow_address()
    with contained():
        page.run()
