"""Every use of Gradio's and Streamlit's private parts. The pages work where a release lacks one."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from core.support.errors import ParacapWarning


def _find(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def _replace(module: str, name: str, value: object) -> None:
    setattr(import_module(module), name, value)


class _WithoutStubs(SourceFileLoader):
    """Finds and runs one module of Gradio, and then switches off its writer of type stubs."""

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "gradio.component_meta" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["create_or_modify_pyi"] = lambda *component, **more: None


def import_gradio() -> None:
    """On each import, Gradio parses every component's source to renew the stubs that editors read.
    Without this, the start is only slower."""
    sys.meta_path.insert(0, _WithoutStubs)
    try:
        import_module("gradio")
    finally:
        sys.meta_path.remove(_WithoutStubs)


def watch_caller() -> Callable[[], Awaitable[bool]]:
    """For a handler: tells whether its caller has left. Gradio notes that, but lets it run on."""
    local = _find("gradio.context", "LocalContext")
    try:
        request, events = local.request.get(), local.blocks.get()._queue.event_ids_to_events
        event = events.get(local.event_id.get())
    except (AttributeError, LookupError):
        request = event = None
        _warn("with this Gradio, a call that its caller abandons runs to its end")

    async def has_left() -> bool:
        if event:  # the request that joined the queue has long ended
            return not getattr(event, "alive", True)
        return bool(request and await request.is_disconnected())

    return has_left


def calm_queue(page: Any) -> None:
    """Gradio looks for work 1,000 times a second and each time takes the GIL, which slows a search
    by nearly half. No handler reports progress. Without this, the page is only slower."""
    queue = getattr(page, "_queue", None)
    for name, seconds in (("sleep_when_free", 0.005), ("progress_update_sleep_when_free", 1)):
        if hasattr(queue, name):
            setattr(queue, name, seconds)


def limit_downloads(most_bytes: int) -> None:
    """Gradio holds an upload to its limit, but not a file that a caller gives by address."""
    place = "gradio.processing_utils", "async_ssrf_protected_get"
    get = _find(*place)
    if get and "max_bytes" in inspect.signature(get).parameters:
        _replace(*place, partial(get, max_bytes=most_bytes))
    else:
        _warn("with this Gradio, a photo given as a URL is refused as too large only once fetched")


def configure_streamlit(options: Mapping[str, Any]) -> None:
    """As if they were flags of `streamlit run`, which win over the user's own config files."""
    if load := _find("streamlit.config", "get_config_options"):
        load(force_reparse=True, options_from_flags=dict(options))
    elif set_option := _find("streamlit.config", "set_option"):
        for name, value in options.items():
            set_option(name, value)
    else:
        _warn("this Streamlit takes no options from paracap; its own config.toml applies")


def keep_streamlit_offline() -> None:
    """It would ask the internet for this machine's address whenever it meets a foreign origin."""
    for name in ("get_external_ip", "get_internal_ip"):
        if _find("streamlit.net_util", name):
            _replace("streamlit.net_util", name, lambda: None)
        else:
            _warn("this Streamlit may look up the machine's address on the internet")


def went_back() -> bool:
    """Whether the browser's Back or Forward began this run. Without this, they change no setting."""
    current = _find("streamlit.runtime.scriptrunner", "get_script_run_ctx")
    return bool(current and getattr(current(), "is_history_navigation", False))


def _warn(message: str) -> None:
    warnings.warn(message, ParacapWarning, stacklevel=3)
