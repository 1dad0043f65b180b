"""What this server was started with."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from core.kernels.devices import pick_device
from core.models.catalogue import CAPTIONERS, SHIPPED, list_models
from core.models.checkpoint import revision_of
from core.pipeline import Pipeline
from core.settings import DEFAULT_MODEL, Settings, resolve
from core.sources.registry import CHECKPOINT, SOURCES, source_defaults, split_model
from core.support.errors import ParacapError
from workbench.guard import is_loopback


def is_checkpoint(model: str) -> bool:
    return split_model(model)[0].name == CHECKPOINT


@dataclass
class Context:
    model: str = DEFAULT_MODEL
    device: str | None = None
    allow_files: bool = True
    has_visitor: bool = False  # whether the Caption page has asked for a paragraph yet
    _loaded: set[str] = field(default_factory=set)

    def configure(self, host: str, model: str, device: str | None, allow_files: bool) -> None:
        pick_device(device)
        self.model, self.device, self.allow_files = model, device, allow_files or is_loopback(host)

    def models(self) -> list[str]:
        """Read anew each time, so that a finished run shows at once."""
        names = [n for n in list_models(*CAPTIONERS) if self.allow_files or (SHIPPED / n).is_dir()]
        names += [name for name in SOURCES if not is_checkpoint(name)]  # those of plugins
        return names if self.model in names else [self.model, *names]

    def _listed(self, name: str) -> str:
        """Visitors choose among the listed models; they never name a path or an address."""
        if name not in (names := self.models()):
            raise ParacapError(f"{name}: no such model; choose one of {', '.join(names)}")
        return name

    def pipeline(self, name: str) -> Pipeline:
        pipeline = Pipeline(self._listed(name), self.device)
        self._loaded.add(name)
        return pipeline

    def is_loaded(self, name: str) -> bool:
        return name in self._loaded

    def revision(self, name: str) -> Hashable:
        """Changes as a run trains. An outside model counts as fixed, since finding it may be slow."""
        return revision_of(name) if is_checkpoint(self._listed(name)) else name

    def settings(self, name: str, /, **changes: Any) -> Settings:
        """As `pipeline(name).settings`, without waiting for the model to load."""
        return resolve(source_defaults(self._listed(name)), changes)


context = Context()
