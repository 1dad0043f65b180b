"""Named entries that the package and its users add alike: sources, terms, selectors and metrics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from core.support.errors import SettingError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """A mapping in the order of registration. `kind` is what errors call an entry."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, T] = {}
        self._modules: dict[str, str | None] = {}

    def add(self, name: str, entry: T, by: object = None) -> T:
        """`by` is the function or class behind the entry.

        Only its module may register the name again, as a notebook does when a cell runs twice.
        """
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][\w-]*", name)):
            raise SettingError(
                f"a {self.kind} needs a name of letters, digits, _ and -; got {name!r}"
            )
        module = getattr(by, "__module__", None)
        if name in self and (module is None or module != self._modules[name]):
            raise SettingError(f"there is a {self.kind} named {name!r} already")
        self._entries[name], self._modules[name] = entry, module
        return entry

    def remove(self, name: str) -> None:
        del self._entries[name], self._modules[name]

    def named(self, name: str) -> T:
        """As `self[name]`, for a name that a user typed."""
        if name not in self:
            raise SettingError(
                f"unknown {self.kind} {name!r}; choose one of {', '.join(self)}, "
                "or load the plugin that adds it"
            )
        return self[name]

    def __getitem__(self, name: str) -> T:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
