"""Pretrained models by hub name or folder. Once downloaded, they load without the network."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch

from core.kernels.devices import exclusive
from core.support.errors import ModelError, ParacapWarning, first_line

SIGLIP = "google/siglip2-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

_FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "*.safetensors", "*.txt", "*.jinja", "spiece.model"],
    # Folders hold ONNX and OpenVINO exports; the others are the same weights in another form.
    "ignore_patterns": ["*/*", "consolidated*", "*.fp16[.-]*", "*.fp32[.-]*", "*.bf16[.-]*"],
}
_loading = threading.Lock()  # from_pretrained changes torch's global state while it runs
_expected: dict[str, dict[str, str]] = {}  # by model: each checkpoint's revision of it
_located: dict[str, str] = {}  # by model: the revision in use


def _cached(name: str) -> Path | None:
    """The hub's client checks the files against the listing that it kept when it downloaded."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    try:
        get_cached_repo_tree(name)  # without a listing, any few files would pass for the model
        return Path(snapshot_download(name, local_files_only=True, **_FILES))
    except (
        errors.CachedRepoTreeNotFoundError,
        errors.LocalEntryNotFoundError,
        errors.HFValidationError,
    ):
        return None


@cache
def locate(name: str) -> Path:
    """The model's folder; what is missing of it is downloaded, with a progress bar."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    try:
        folder = _cached(name) or Path(snapshot_download(name, **_FILES))
    except Exception as error:  # the hub client raises its HTTP library's errors as they come
        raise ModelError(
            f"{name}: not a folder, and cannot be downloaded ({first_line(error)})"
        ) from error
    _located[name] = folder.name
    _compare_revisions(name)
    return folder


def revisions(names: Iterable[str]) -> dict[str, str]:
    """The commit of each of these models that came from the hub. Nothing is downloaded."""
    folders = {name: _cached(name) for name in names if not Path(name).is_dir()}
    return {name: _located.get(name, folder.name) for name, folder in folders.items() if folder}


def expect_revisions(wanted: Mapping[str, str], checkpoint: str) -> None:
    """Warn, now or when it loads, of a model that is not the one that `checkpoint` was trained on."""
    for name, revision in wanted.items():
        _expected.setdefault(name, {})[checkpoint] = revision
        if name in _located:
            _compare_revisions(name)


def _compare_revisions(name: str) -> None:
    for checkpoint, revision in _expected.pop(name, {}).items():
        if revision != _located[name]:
            warnings.warn(
                f"{checkpoint} was trained on {name} at revision {revision[:10]}, but "
                f"{_located[name][:10]} is loaded; its results may differ",
                ParacapWarning,
                stacklevel=2,
            )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Names the model in whatever goes wrong as its files are read."""
    try:
        with _loading:
            yield
    except ImportError as error:  # transformers names the package in a long first sentence
        needs = " ".join(str(error).split()).partition(". ")[0]
        raise ModelError(f"{name}: needs a package that is not installed ({needs})") from error
    except Exception as error:
        raise ModelError(f"{name}: cannot be loaded ({first_line(error)})") from error


def _load(class_name: str, name: str, **options: Any) -> Any:
    folder = locate(name)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with loading(name):
        loader = getattr(transformers, class_name)
        return loader.from_pretrained(folder, trust_remote_code=False, **options)


def load_model(
    class_name: str, name: str, device: torch.device, dtype: torch.dtype | str = torch.float32
) -> Any:
    """A frozen model of a transformers class, from safetensors only."""
    with torch.random.fork_rng(devices=[]):  # a lazy load must not move a training run's seed
        model = _load(class_name, name, dtype=dtype, use_safetensors=True)
    with exclusive(device):
        return model.to(device).eval().requires_grad_(False)


def load_config(name: str) -> Any:
    return _load("AutoConfig", name)


def load_tokenizer(name: str) -> Any:
    tokenizer = _load("AutoTokenizer", name)
    for copy in ("_vocab", "_merges"):  # read only to build the backend; 200 MB for SigLIP 2
        vars(tokenizer).pop(copy, None)
    return tokenizer


def load_processor(name: str) -> Any:
    return _load("AutoProcessor", name)
