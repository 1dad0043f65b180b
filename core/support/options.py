"""Settings declared once, with range and help, for checks, command-line options and sliders."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from core.support.errors import SettingError

T = TypeVar("T")


class Weights(dict[str, float]):
    """A number for each name. Hashable, so that settings can be keys; never change one."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclass(frozen=True)
class Option:
    """The default's type is the option's: a number, a switch, text, a tuple of texts, or Weights."""

    default: Any
    help: str
    low: float = -math.inf  # for text, the bounds are on its length
    high: float = math.inf
    choices: Collection[str] = ()  # may be a registry, which grows
    label: str = ""  # on pages, where the name will not do
    metavar: str = ""  # in the command's help
    slider: tuple[float, float, float] | None = None  # the range that is worth trying, and a step
    stage: str = ""  # the part of the work that reads it
    only_with: str = ""  # another option, without which this one has no effect
    http: bool = False  # whether a server's visitors may set it

    def checked(self, name: str, value: Any) -> Any:
        """The value as the option's own type."""
        kind = type(self.default)
        if kind in (int, float):
            is_number = not isinstance(value, bool | str) and hasattr(value, "__float__")
            if is_number and self.low <= value <= self.high and kind(value) == float(value):
                return kind(value)
            number = "a whole number" if kind is int else "a number"
            allowed = f"{number} from {self.low} to {self.high}"
        elif kind is Weights:
            if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
                one = Option(0.0, "", self.low, self.high)
                return Weights({k: one.checked(f"{name}: {k}", value[k]) for k in sorted(value)})
            allowed = "names, each with a number"
        elif kind is tuple:
            texts = [value] if isinstance(value, str) else value
            if isinstance(texts, list | tuple | set) and all(isinstance(t, str) for t in texts):
                self._check_length(name, "".join(texts))
                texts = sorted(texts) if isinstance(texts, set) else texts
                return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))
            allowed = "a list of words"
        elif isinstance(value, kind) and (not self.choices or value in self.choices):
            if isinstance(value, str):
                self._check_length(name, value)
            return value
        elif self.choices:
            allowed = "one of " + ", ".join(self.choices)
        else:
            allowed = "true or false" if kind is bool else "text"
        raise SettingError(f"{name} must be {allowed}; got {value!r}")

    def _check_length(self, name: str, text: str) -> None:
        if len(text) > self.high:
            raise SettingError(f"{name} may have {self.high:,} characters; got {len(text):,}")


def option(default: T, help: str, low: float = -math.inf, high: float = math.inf, **more: Any) -> T:
    """A dataclass field, with the arguments of `Option`."""
    spec = Option(default, help, low, high, **more)
    return dataclasses.field(default=default, metadata={"option": spec})


@dataclass(frozen=True)
class Options:
    """A frozen group of options that is checked when it is made."""

    def __post_init__(self) -> None:
        for name, spec in self.options().items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {field.name: field.metadata["option"] for field in dataclasses.fields(cls)}

    @classmethod
    def checked(cls, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The changes that are not None, each as its option's own type."""
        options = cls.options()
        if unknown := sorted(set(changes) - set(options)):
            known = ", ".join(options)
            raise SettingError(f"unknown setting {unknown[0]!r}; the settings are {known}")
        return {k: options[k].checked(k, v) for k, v in changes.items() if v is not None}

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with every change that is not None."""
        return dataclasses.replace(self, **self.checked(changes))

    def as_dict(self) -> dict[str, Any]:
        """As JSON would give it back."""
        plain: dict[type, type] = {tuple: list, Weights: dict}
        values = {name: getattr(self, name) for name in self.options()}
        return {name: plain.get(type(v), type(v))(v) for name, v in values.items()}
