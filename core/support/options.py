"""Settings declared once, with range and help, for checks, command-line options and sliders."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from core.support.errors import SettingError

T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()

    def checked(self, name: str, value: Any) -> Any:
        """The value as the option's own type."""
        kind = type(self.default)
        if kind in (int, float):
            is_number = not isinstance(value, bool | str) and hasattr(value, "__float__")
            if is_number and self.low <= value <= self.high and kind(value) == float(value):
                return kind(value)
            number = "a whole number" if kind is int else "a number"
            allowed = f"{number} from {self.low} to {self.high}"
        elif isinstance(value, kind) and (not self.choices or value in self.choices):
            return value
        elif self.choices:
            allowed = "one of " + ", ".join(self.choices)
        else:
            allowed = "true or false" if kind is bool else "text"
        raise SettingError(f"{name} must be {allowed}; got {value!r}")


def option(
    default: T,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
) -> T:
    spec = Option(default, help, low, high, choices)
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

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with every change that is not None."""
        if unknown := sorted(set(changes) - set(self.options())):
            known = ", ".join(self.options())
            raise SettingError(f"unknown setting {unknown[0]!r}; the settings are {known}")
        return dataclasses.replace(self, **{k: v for k, v in changes.items() if v is not None})

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
