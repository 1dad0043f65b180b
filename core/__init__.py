"""paracap writes a paragraph about a photo, and shows why each word and sentence is there.

    from core import Pipeline
    caption = Pipeline().caption("photo.jpg")
    print(caption.text)

The names in `__all__` are public. Those that need torch load on first use, so `paracap --help`
answers at once.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from core.selection.selectors import register_selector
from core.selection.terms import register_term
from core.settings import Settings
from core.sources.registry import register_source
from core.support import plugins
from core.support.errors import ParacapError, ParacapWarning
from core.support.plugins import load_plugin

if TYPE_CHECKING:
    from core.decoding.processors import TrigramPenalty
    from core.evaluation.evaluate import evaluate
    from core.evaluation.metrics import register_metric
    from core.pipeline import Caption, Pipeline, select
    from core.selection.checker import check

__version__ = "0.2.0"
__all__ = [
    "Caption",
    "ParacapError",
    "ParacapWarning",
    "Pipeline",
    "Settings",
    "TrigramPenalty",
    "check",
    "evaluate",
    "load_plugin",
    "register_metric",
    "register_selector",
    "register_source",
    "register_term",
    "select",
]

_LAZY = {
    "Caption": "core.pipeline",
    "Pipeline": "core.pipeline",
    "TrigramPenalty": "core.decoding.processors",
    "check": "core.selection.checker",
    "evaluate": "core.evaluation.evaluate",
    "register_metric": "core.evaluation.metrics",
    "select": "core.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(_LAZY[name]), name)
    if not name.startswith("register_"):  # that is asked for by a plugin that is still loading
        plugins.load_installed()
    return found
