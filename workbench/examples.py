"""Example photos, read at run time from scikit-image, which ships them under open terms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

from core.formats.photos import Photo, load_photo


@dataclass(frozen=True)
class Example:
    path: Path
    credit: str

    @cached_property
    def photo(self) -> Photo:
        return load_photo(self.path, self.path.name)


_CREDITS = {
    "coffee.png": "Rachel Michetti, CC0",
    "chelsea.png": "Stefan van der Walt, CC0",
    "astronaut.png": "NASA, public domain",
    "rocket.jpg": "SpaceX, public domain",
    "camera.png": "Lav Varshney, CC0",
}


@cache
def examples() -> tuple[Example, ...]:
    spec = find_spec("skimage")
    assert spec is not None and spec.origin is not None
    folder = Path(spec.origin).with_name("data")
    return tuple(
        Example(folder / name, by) for name, by in _CREDITS.items() if (folder / name).exists()
    )
