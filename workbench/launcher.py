"""What the pages give a job that they start: a folder's name, and the server's own options."""

from __future__ import annotations

import re
from pathlib import Path

from core.support import plugins
from core.support.errors import ParacapError
from workbench.context import context


def new_folder(parent: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w. -]{0,79}", name):
        raise ParacapError(
            f"{name!r} cannot be a name: use letters, digits, spaces, dots and dashes"
        )
    return parent / name


def server_options() -> list[str]:
    """What a job takes over from this server's own command."""
    device = ["--device", context.device] if context.device else []
    return [*device, *(f"--plugin={plugin}" for plugin in plugins.loaded)]
