"""`--settings FILE`: an object of settings, a record, or a list of records."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from core.formats.tables import read_text
from core.settings import Settings
from core.support.errors import SettingError, first_line


def read_settings(path: Path) -> dict[str, Any]:
    """Checked settings, with `model` if the file names one. A list gives its first record's."""
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{path}: is not JSON ({first_line(error)})") from error
    if isinstance(found, list):  # a photo that failed has no settings
        found = next((one for one in found if isinstance(one, dict) and "settings" in one), None)
    if isinstance(found, dict):
        found = found.get("settings", found)
    if not isinstance(found, dict) or not isinstance(model := found.pop("model", None), str | None):
        raise SettingError(
            f"{path}: must hold an object of settings, a record, or a list of records"
        )
    try:
        return Settings.checked(found) | ({"model": model} if model else {})
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from error
