"""Every use of Gradio's and Streamlit's private parts. The pages work where a release lacks one."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

from core.support.errors import ParacapWarning


def _find(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def _replace(module: str, name: str, value: object) -> None:
    setattr(import_module(module), name, value)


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


def _warn(message: str) -> None:
    warnings.warn(message, ParacapWarning, stacklevel=3)
