"""The kinds of source, and what each can do. `KIND:NAME` names a model; no kind means a checkpoint.

Nothing here loads a model or imports torch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from core.models.catalogue import defaults_of, kind_of
from core.settings import SEARCH_SETTINGS
from core.sources.base import Abilities, Defaults, Source
from core.support.errors import SettingError
from core.support.plugins import summary_of
from core.support.registry import Registry

F = TypeVar("F", bound=Callable[..., Sequence[str]])

CHECKPOINT = "checkpoint"
OUTSIDE_DEFAULTS: Defaults = {"all": {"method": "consensus", "temperature": 0.7}}


@dataclass(frozen=True)
class SourceKind:
    name: str
    label: str
    help: str
    abilities: Abilities  # the most that a model of this kind has
    locate: Callable[[str, str | None], Hashable]  # from a name and an address to a revision
    load: Callable[[Any, Any], Source]  # from that revision and a device


SOURCES: Registry[SourceKind] = Registry("source")


def _lazy(path: str) -> Callable[..., Any]:
    return lambda *given: resolve_name(f"core.sources.{path}")(*given)


def _built_in(name: str, label: str, help: str, abilities: Abilities, source: str) -> None:
    kind = SourceKind(name, label, help, abilities, _lazy(f"{source}.locate"), _lazy(source))
    SOURCES.add(name, kind)


_built_in(
    CHECKPOINT,
    "Checkpoint",
    "A shipped model, a run's name, or a checkpoint's folder.",
    Abilities(tokens=True, attention=True, alpha=True, streaming=True, prompt=True),
    "checkpoint:CheckpointSource",
)
_built_in(
    "hf",
    "Hugging Face model",
    "hf:NAME_OR_FOLDER runs any image-text-to-text model that transformers loads.",
    Abilities(tokens=True, alpha=True, streaming=True, prompt=True),
    "hf:HfSource",
)
_built_in(
    "openai",
    "Chat server",
    "openai:NAME asks the OpenAI-compatible server at --base-url, such as Ollama or vLLM.",
    Abilities(prompt=True),
    "server:ServerSource",
)
_built_in(
    "text",
    "Given text",
    "text:FILE takes any system's paragraphs from a file, one a line.",
    Abilities(),
    "given:FileSource",
)


def register_source(
    name: str, *, label: str = "", help: str = "", prompt: bool = True
) -> Callable[[F], F]:
    """Make `function(photo, request)`, which returns paragraphs, the model `name`.

    A function with a parameter `model` is also `name:MODEL`. `prompt` says whether it reads that.
    """

    def register(function: F) -> F:
        abilities, load = Abilities(prompt=prompt), _lazy("given:FunctionSource")
        kind = SourceKind(
            name,
            label or name,
            help or summary_of(function),
            abilities,
            lambda model, base_url: model,
            lambda model, device: load(name, model, function, abilities),
        )
        SOURCES.add(name, kind, by=function)
        return function

    return register


def split_model(model: str | Path) -> tuple[SourceKind, str]:
    """A model's kind, and its name within that."""
    kind, colon, name = str(model).partition(":")
    is_own = kind in (CHECKPOINT, "hf", "openai", "text")
    if isinstance(model, Path) or kind not in SOURCES or (is_own and not colon):
        return SOURCES[CHECKPOINT], str(model)
    if is_own and not name:
        raise SettingError(f"{model}: a name must follow the colon. {SOURCES[kind].help}")
    return SOURCES[kind], name


def abilities_of(model: str | Path) -> Abilities:
    kind, name = split_model(model)
    if kind.name != CHECKPOINT:
        return kind.abilities
    is_vlm = kind_of(name) == "vlm"
    return replace(kind.abilities, attention=not is_vlm, streaming=is_vlm, prompt=is_vlm)


def source_defaults(model: str | Path) -> Defaults:
    kind, name = split_model(model)
    return defaults_of(name) if kind.name == CHECKPOINT else OUTSIDE_DEFAULTS


def settings_read(model: str | Path) -> frozenset[str]:
    """Those of the source's stage that have an effect on this model."""
    can = abilities_of(model)
    needs = {
        "alpha": can.alpha,
        "min_tokens": can.tokens,
        "beams": can.tokens,
        "prompt": can.prompt,
    }
    names = ("start_with", "ban") if split_model(model)[0].name == "text" else SEARCH_SETTINGS
    return frozenset(name for name in names if needs.get(name, True))
