"""paracap writes a paragraph about a photo, and shows why each word and sentence is there.

    from core import Pipeline
    caption = Pipeline().caption("photo.jpg")
    print(caption.text)

The names in `__all__` are public. They load on first use, so `paracap --help` needs no torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from core.settings import Settings
from core.support.errors import ParacapError

if TYPE_CHECKING:
    from core.evaluation.evaluate import evaluate
    from core.pipeline import Caption, Pipeline, select

__version__ = "0.1.0"
__all__ = ["Caption", "ParacapError", "Pipeline", "Settings", "evaluate", "select"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        import_module("core.evaluation.evaluate" if name == "evaluate" else "core.pipeline"), name
    )
