"""The one public endpoint, `caption`."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from core.datasets.subjects import PhotoSubject
from core.formats.photos import Photo, load_photo
from core.settings import Settings
from core.support.errors import ParacapError, SettingError
from workbench.context import context


def read_upload(upload: Mapping[str, Any]) -> Photo:
    """From Gradio's description of a file, so that pages and commands read photos alike."""
    url, name = upload.get("url") or "", upload.get("orig_name")
    if url.startswith("data:"):
        return load_photo(base64.b64decode(url.partition(",")[2]), name or "photo")
    return load_photo(upload["path"], name or Path(upload["path"]).name)


def _refuse_unsafe(model: str, changes: Mapping[str, Any]) -> None:
    """A setting that is not declared safe may only repeat its default, as a record does."""
    usual = context.settings(model, method=changes.get("method"))
    for name, value in Settings.checked(changes).items():
        option = Settings.options()[name]
        if not option.http and value not in (option.default, getattr(usual, name)):
            raise SettingError(f"{name} is for the server's operator, and cannot be set here")


def caption(photo: Any, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """Describe a photo. `settings` takes `model` and the settings of `paracap caption`."""
    try:
        if photo is None or not isinstance(settings or {}, dict):
            raise SettingError("give a photo, and the settings as a JSON object")
        changes = dict(settings or {})
        model = changes.pop("model", None) or context.model
        _refuse_unsafe(model, changes)
        pipeline = context.pipeline(model)
        chosen = pipeline.settings(**changes)
        result = pipeline.run(PhotoSubject.of(read_upload(photo), pipeline.device), chosen)
        warnings = dict.fromkeys([*pipeline.unheeded(chosen, changes), *result.warnings])
        return replace(result, warnings=tuple(warnings)).record()
    except ParacapError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from error
