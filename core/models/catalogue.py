"""From a model's name to its folder: the shipped models, the user's runs, or a path."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from core.settings import METHODS, Settings
from core.support.errors import ParacapError, SettingError, first_line
from core.support.storage import home, read_document

CONFIG = "config.json"
CAPTIONERS = ("updown", "vlm")

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the weights inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "trained" if (_PACKAGE / "trained").is_dir() else _PACKAGE.parent / "trained"


def runs_folder() -> Path:
    return home() / "runs"


def find_model(name: str | Path, kinds: Sequence[str] = CAPTIONERS) -> Path:
    """A run stands for its best checkpoint, or its last one if it has not been validated yet.

    If there is none of this name, the error suggests models of these `kinds`.
    """
    places = [Path(name).expanduser()]
    if Path(name).name == name:  # a bare name; ./updown is the user's own folder
        places = [SHIPPED / name, *places, runs_folder() / name]
    for place in places:
        for folder in (place, place / "best", place / "last"):
            if (folder / CONFIG).is_file():
                return folder
    known = ", ".join(list_models(*kinds))
    raise ParacapError(
        f"{name}: no such model; give a checkpoint's or a run's folder, or one of: {known}"
    )


def kind_of(name: str | Path) -> str:
    return str(read_document(find_model(name) / CONFIG, "checkpoint").get("kind"))


def defaults_of(name: str | Path) -> dict[str, dict[str, Any]]:
    """A model's default settings, without loading it."""
    path = find_model(name) / CONFIG
    return checked_defaults(read_document(path, "checkpoint"), path)


def checked_defaults(document: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    defaults = document.get("defaults", {})
    try:
        for method in ("all", *METHODS):
            Settings().updated(defaults.get(method, {}))
    except (SettingError, TypeError, AttributeError) as error:
        raise ParacapError(f"{path}: its defaults cannot be used ({first_line(error)})") from error
    return dict(defaults)


def list_models(*kinds: str) -> list[str]:
    """Names of the readable models of these kinds, the shipped ones first."""
    places = [*sorted(SHIPPED.glob(f"*/{CONFIG}")), *sorted(runs_folder().glob(f"*/last/{CONFIG}"))]
    names = []
    for config in places:
        try:
            if read_document(config, "checkpoint").get("kind") in kinds:
                names.append(
                    (config.parents[1] if config.parent.name == "last" else config.parent).name
                )
        except ParacapError:
            continue
    return list(dict.fromkeys(names))
