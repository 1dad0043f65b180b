"""Users' own code, which registers its sources, terms, selectors and metrics as it is imported."""

from __future__ import annotations

import inspect
import sys
import threading
import traceback
import warnings
from importlib import import_module, metadata, util
from importlib.machinery import SourceFileLoader
from pathlib import Path

from core.support.errors import ParacapError, ParacapWarning, first_line
from core.support.storage import digest_of

GROUP = "paracap.plugins"

loaded: list[str] = []  # what `load_plugin` was given, for a subprocess's own --plugin
_tried: set[str] = set()
_lock = threading.RLock()


def load_plugin(name: str | Path) -> None:
    """Run a Python file, or import a module."""
    path = Path(name).expanduser()
    is_file = path.suffix == ".py" or path.is_file() or path.name != str(name)
    if is_file and not path.is_file():
        raise ParacapError(f"{name}: no such plugin file")
    try:
        _run_file(path.resolve()) if is_file else import_module(str(name))
    except Exception as error:
        raise ParacapError(f"{name}: the plugin cannot be loaded ({failure(error)})") from error
    if (known := str(path.resolve() if is_file else name)) not in loaded:
        loaded.append(known)


def _run_file(path: Path) -> None:
    """Under a name of its own, so that a plugin called `json.py` hides no other module."""
    loader = SourceFileLoader(f"paracap_plugin_{digest_of(bytes(path))[:12]}", str(path))
    spec = util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = util.module_from_spec(spec)
    exec(loader.source_to_code(path.read_bytes(), str(path)), module.__dict__)


def load_installed() -> None:
    """Each entry point, once: a module, or a function to call. A broken one is only warned of."""
    with _lock:
        for entry in metadata.entry_points(group=GROUP):
            if entry.value in _tried:
                continue
            _tried.add(entry.value)
            try:
                found = entry.load()
                if inspect.isfunction(found) and not inspect.signature(found).parameters:
                    found()
            except Exception as error:
                message = f"the plugin {entry.name} cannot be loaded ({failure(error)})"
                warnings.warn(message, ParacapWarning, stacklevel=2)


def failure(error: Exception) -> str:
    """An error of a user's code in one line, with the place in that code where it came about."""
    ours = str(Path(__file__).parents[1]), "<frozen", str(Path(util.__file__).parent)
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    place = f" at {Path(frames[0].filename).name}, line {frames[0].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {first_line(error)}"


def code_digest(function: object) -> str:
    """Changes with the file that defines it, so that no journal keeps an edited plugin's results."""
    file = Path(getattr(getattr(function, "__code__", None), "co_filename", ""))
    return digest_of(file.read_bytes()) if file.is_file() else ""


def summary_of(function: object) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]
