"""Pretrained models by hub name or folder. Once downloaded, they load without the network."""

from __future__ import annotations

import threading
from functools import cache
from pathlib import Path
from typing import Any

import torch

from core.support.errors import ParacapError, first_line

SIGLIP = "google/siglip2-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

_WANTED = ["*.json", "*.safetensors", "*.txt", "*.jinja"]
_loading = threading.Lock()  # from_pretrained changes torch's global state while it runs


def _is_complete(folder: Path) -> bool:
    """Another program may have fetched only some of a model's files."""
    needed = ["*.safetensors", "tokenizer.json"]
    if b"vision_config" in (folder / "config.json").read_bytes():
        needed.append("*processor_config.json")
    return all(any(folder.glob(pattern)) for pattern in needed)


@cache
def locate(name: str) -> Path:
    """The model's folder; a missing model is downloaded, with a progress bar."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name)
    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        return Path(snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub client raises its HTTP library's errors as they come
        raise ParacapError(
            f"{name}: not a folder, and cannot be downloaded ({first_line(error)})"
        ) from error


def _load(class_name: str, name: str, **options: Any) -> Any:
    folder = locate(name)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with _loading:
            return getattr(transformers, class_name).from_pretrained(folder, **options)
    except Exception as error:
        raise ParacapError(f"{name}: cannot be loaded ({first_line(error)})") from error


def load_model(class_name: str, name: str, device: torch.device) -> Any:
    """A frozen float32 model of a transformers class, from safetensors only."""
    with torch.random.fork_rng(devices=[]):  # a lazy load must not move a training run's seed
        model = _load(class_name, name, dtype=torch.float32, use_safetensors=True)
    return model.to(device).eval().requires_grad_(False)


def load_tokenizer(name: str) -> Any:
    tokenizer = _load("AutoTokenizer", name)
    for copy in ("_vocab", "_merges"):  # read only to build the backend; 200 MB for SigLIP 2
        vars(tokenizer).pop(copy, None)
    return tokenizer


def load_processor(name: str) -> Any:
    return _load("AutoProcessor", name)
