"""The one public endpoint, `caption`."""

from __future__ import annotations

import asyncio
import base64
import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image
from starlette.concurrency import run_in_threadpool

from core.datasets.subjects import PhotoSubject
from core.formats.photos import Photo, load_photo
from core.models.features import Features
from core.settings import Settings
from core.support.errors import ParacapError, SettingError
from workbench import private
from workbench.context import context

_WATCH_SECONDS = 0.1


@dataclass(frozen=True)
class _Awaited(PhotoSubject):
    """A photo whose caller may leave. Each slow stage begins by asking for it, and so can stop."""

    abandoned: threading.Event = field(default_factory=threading.Event, compare=False)

    def go_on(self, text: str = "") -> None:
        if self.abandoned.is_set():
            raise CancelledError

    def image(self) -> Image.Image:
        self.go_on()
        return super().image()

    def features(self, encoder: str) -> Features:
        self.go_on()
        return super().features(encoder)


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


def _record(upload: Any, settings: Any, abandoned: threading.Event) -> dict[str, Any]:
    if upload is None or not isinstance(settings or {}, dict):
        raise SettingError("give a photo, and the settings as a JSON object")
    changes = dict(settings or {})
    model = changes.pop("model", None) or context.model
    _refuse_unsafe(model, changes)
    pipeline = context.pipeline(model)
    chosen, photo = pipeline.settings(**changes), read_upload(upload)
    subject = _Awaited(photo.name, photo.digest, photo, pipeline.device, abandoned)
    result = pipeline.run(subject, chosen, subject.go_on)
    warnings = dict.fromkeys([*pipeline.unheeded(chosen, changes), *result.warnings])
    return replace(result, warnings=tuple(warnings)).record()


async def caption(photo: Any, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """Describe a photo. `settings` takes `model` and the settings of `paracap caption`."""
    has_left, abandoned = private.watch_caller(), threading.Event()
    work = asyncio.create_task(run_in_threadpool(_record, photo, settings, abandoned))
    try:
        while not work.done():
            if await has_left():
                raise ParacapError("the caller has left")
            await asyncio.wait([work], timeout=_WATCH_SECONDS)
        return work.result()
    except ParacapError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from error
    finally:  # the next caller has this place at once, and the thread stops at its next step
        abandoned.set()
        work.cancel()
