"""The pages' controls, made from what settings, terms, methods and sources declare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.selection.selectors import settings_read
from core.selection.terms import TERMS
from core.settings import FINISH, METHODS, SOURCE, Settings
from core.sources import registry
from core.support.options import Option

_PAPERS_OWN = ("alpha", "threshold", "mml")  # their sliders come first


@dataclass(frozen=True)
class Control:
    name: str  # in a page's address too
    label: str
    help: str
    setting: str
    term: str = ""  # whose exponent it sets, within the setting `terms`

    @property
    def option(self) -> Option:
        return Settings.options()[self.setting]

    @property
    def range(self) -> tuple[float, float, float]:
        """A slider's least value, greatest value and step."""
        assert self.option.slider
        return self.option.slider

    def value(self, settings: Settings) -> Any:
        return settings.terms.get(self.term, 0.0) if self.term else getattr(settings, self.setting)

    def is_offered(self, method: str) -> bool:
        return self.setting in settings_read(method)

    def can_act(self, model: str) -> bool:
        return self.option.stage != SOURCE or self.setting in registry.settings_read(model)

    def about(self, model: str, method: str) -> str:
        if not self.can_act(model):
            return f"{self.label} has no effect with this model."
        if self.setting == "threshold":
            high = "only what is sure" if "truth" in METHODS[method].terms else "less"
            return f"Low says more; high says {high}. {self.help}"
        if self.term in METHODS[method].terms:
            return f"{self.help} The method weighs it already; this adds to that."
        return self.help


def _control(name: str, option: Option) -> Control:
    more = " Put commas between several." * isinstance(option.default, tuple)
    return Control(
        name, option.label or name.replace("_", " ").capitalize(), option.help + more, name
    )


def sliders() -> list[Control]:
    """One for each setting with a range that is worth trying, and for each term's exponent."""
    own = [
        _control(name, option)
        for name, option in Settings.options().items()
        if option.http and option.slider and name != "terms"
    ]
    own.sort(key=lambda control: control.name not in _PAPERS_OWN)
    return own + [
        Control(
            f"term-{term.name}",
            f"{term.label} weight",
            f"{term.help} Its exponent in the score; 0 is off.".strip(),
            "terms",
            term.name,
        )
        for term in TERMS.values()
        if term.is_weighable
    ]


def steering() -> list[Control]:
    """The settings that are typed: words for the model, and the paragraph's frame and length."""
    return [
        _control(name, option)
        for name, option in Settings.options().items()
        if option.http
        and not option.choices
        and (isinstance(option.default, str | tuple) or option.stage == FINISH)
    ]


def changed(settings: Settings, values: Mapping[Control, Any]) -> Settings:
    """An empty field keeps the default. At 0, a cheap term is still computed, for its column."""
    changes, terms = dict[str, Any](), dict(settings.terms)
    for control, value in values.items():
        if control.term and (value or TERMS[control.term].cost == "cheap"):
            terms[control.term] = value
        elif control.term:
            terms.pop(control.term, None)
        elif value and isinstance(value, str) and isinstance(control.option.default, tuple):
            changes[control.setting] = value.split(",")
        elif value != "":
            changes[control.setting] = value
    return settings.updated(changes | {"terms": terms})
