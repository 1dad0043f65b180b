"""The values of kept widgets, without a browser."""

import pytest
from streamlit.testing.v1 import AppTest


def script():
    import streamlit as st

    from workbench.studio.widgets import choice, follow_address, keep, kept

    follow_address()
    size = choice("Size", "size", ["small", "large"], format_func=str.title)
    if kept(st.checkbox, "More", "more", True):
        usual = 1.0 if size == "small" else 3.0
        kept(st.slider, "Weight", "weight", usual, min_value=0.0, max_value=5.0, step=0.5)
        kept(st.slider, "Step", "step", 2, min_value=1, max_value=3 if size == "small" else 6)
        kept(st.number_input, "Count", "count", 2, min_value=1, max_value=9)
        kept(st.text_area, "Notes", "notes", "none")
        kept(st.multiselect, "Tags", "tags", ["a"], options=["a", "b", "c"])
    st.button("Reset", on_click=keep, kwargs={"weight": None})


def opened(**address):
    app = AppTest.from_function(script, default_timeout=300)
    app.query_params.update(address)
    assert not app.run().exception
    return app


def values(app):
    kinds = app.selectbox, app.slider, app.number_input, app.text_area, app.multiselect
    return [kind[0].value for kind in kinds]


def test_a_value_follows_its_default_until_it_is_set():
    app = opened()
    assert not app.query_params
    assert app.selectbox[0].set_value("large").run().slider[0].value == 3
    app.slider[0].set_value(1.0).run()  # the first default, which a link must spell out
    app.multiselect[0].set_value([]).run()
    assert values(opened(**app.query_params)) == values(app) == ["large", 1, 2, "none", []]
    assert app.button[0].click().run().slider[0].value == 3
    assert "weight" not in app.query_params


def test_a_slider_keeps_its_value_when_its_range_changes():
    app = opened()
    assert app.selectbox[0].set_value("large").run().slider[1].value == 2
    app.slider[1].set_value(5).run()
    assert app.selectbox[0].set_value("small").run().slider[1].value == 3
    assert app.selectbox[0].set_value("large").run().slider[1].value == 5


@pytest.mark.parametrize("text", ["", "a & b", "long " * 1000], ids=len)
def test_a_value_outlasts_its_widget(text):
    app = opened()
    app.text_area[0].set_value(text).run()
    assert not app.checkbox[0].uncheck().run().text_area
    assert app.checkbox[0].check().run().text_area[0].value == text
    assert ("notes" in app.query_params) == (len(text) < 100)


def test_a_link_with_labels_or_bad_values_opens():
    app = opened(size="Large", weight="nan", count="100", tags=["c", "z"])
    assert values(app) == ["large", 3, 9, "none", ["c"]]
    assert values(opened(size="huge", count="x")) == ["small", 1, 2, "none", ["a"]]
