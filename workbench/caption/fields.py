"""The Caption page's controls. What a visitor has moved stays; the rest follows model and method."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import gradio as gr

from core.settings import METHODS, Settings
from core.support.errors import ParacapError
from workbench.caption.stages import is_on_show
from workbench.context import context
from workbench.controls import Control, changed, sliders, steering


def by_control(values: Sequence[Any]) -> dict[Control, Any]:
    return dict(zip([*sliders(), *steering()], values, strict=True))


def _names() -> list[str]:
    return ["model", "method", *(control.name for control in (*sliders(), *steering()))]


def settings_of(model: str, method: str, values: Sequence[Any]) -> Settings:
    settings = context.settings(model, method=method)
    heeded = {
        control: value
        for control, value in by_control(values).items()
        if is_on_show(control, model, settings.method) and control.can_act(model)
    }
    return changed(settings, heeded)


def are_usual(model: str, method: str, values: Sequence[Any]) -> bool:
    """Whether nothing is moved or typed."""
    usual = context.settings(model)
    return method == usual.method and all(
        value == control.value(usual) if control.option.slider else not value
        for control, value in by_control(values).items()
    )


def _defaults(model: str, method: str | None = None) -> dict[str, Any]:
    """By name. The steering has none: an empty field keeps the model's own."""
    settings = context.settings(model, method=method)
    usual = {"model": context.model, "method": context.settings(model).method}
    return usual | {control.name: control.value(settings) for control in sliders()}


def _looks(model: str, method: str) -> dict[str, dict[str, Any]]:
    return {
        control.name: {
            "visible": is_on_show(control, model, method) or "hidden",
            "interactive": control.can_act(model),
            "info": escape(control.about(model, method), quote=False),
        }
        for control in (*sliders(), *steering())
    }


def _states(model: str, method: str, values: Mapping[str, Any]) -> list[Any]:
    """For the outputs of `build`: the defaults, then each field, with those of its `values`."""
    states = _looks(model, method)
    for name, value in values.items():
        states[name] = states.get(name, {}) | {"value": value}
    defaults = json.dumps(_defaults(model, method))
    return [defaults, *(gr.update(**states.get(name, {})) for name in _names())]


def _unchanged() -> list[Any]:
    return [gr.skip() for _ in range(1 + len(_names()))]


def switched(defaults: str, model: str, method: str, *values: Any) -> list[Any]:
    """After a new model or method. Only a field that stands at its old default gets the new one."""
    before, now = json.loads(defaults), dict(zip(_names(), [model, method, *values], strict=True))
    try:
        if method == before["method"]:
            method = context.settings(model).method
        following = {
            name: value
            for name, value in _defaults(model, method).items()
            if now[name] == before[name] != value
        }
        return _states(model, method, following)
    except ParacapError:  # the result meets it again, and shows it
        return _unchanged()


def restored(moved: Mapping[str, Any]) -> list[Any]:
    """What a visitor had moved before a reload, as far as this server still has it."""
    offered = {"model": context.models(), "method": list(METHODS)}
    known = {name: v for name, v in moved.items() if v in offered.get(name, [v])}
    if not known:
        return _unchanged()
    model = known.get("model", context.model)
    values = _defaults(model, known.get("method")) | known
    return _states(model, values["method"], values)


def build() -> tuple[Any, Any, Any, dict[Control, Any]]:
    """The defaults, which the browser reads too; the model, the method, and the other fields."""
    defaults = _defaults(context.model)
    looks, fields = _looks(context.model, defaults["method"]), {}

    def add(control: Control, kind: Any, **more: Any) -> None:
        place = f"pc-{control.name}"
        fields[control] = kind(label=control.label, elem_id=place, **looks[control.name], **more)

    def dropdown(name: str, choices: list[str], width: int) -> Any:
        look = {"label": name.capitalize(), "elem_id": f"pc-{name}", "min_width": width}
        return gr.Dropdown(choices, value=defaults[name], filterable=False, **look)

    with gr.Group():
        with gr.Row():
            model = dropdown("model", context.models(), 170)
            method = dropdown("method", list(METHODS), 130)
        for control in sliders():
            low, high, step = control.range
            add(
                control,
                gr.Slider,
                minimum=low,
                maximum=high,
                step=step,
                value=defaults[control.name],
            )
    with gr.Accordion("Steering", open=False):
        for control in steering():
            if isinstance(control.option.default, int):
                add(control, gr.Number, minimum=control.option.low, precision=0)
            else:
                add(control, gr.Textbox, max_lines=1)
    hidden = gr.Textbox(json.dumps(defaults), visible="hidden", elem_id="pc-defaults", render=False)
    return hidden, model, method, fields
