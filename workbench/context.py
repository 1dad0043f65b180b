"""What this server was started with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from core.kernels.devices import pick_device
from core.models.catalogue import CAPTIONERS, SHIPPED, defaults_of, list_models
from core.pipeline import Pipeline
from core.settings import DEFAULT_MODEL, Settings, resolve
from core.support.errors import ParacapError
from workbench.guard import is_loopback


@dataclass
class Context:
    model: str = DEFAULT_MODEL
    device: str | None = None
    allow_files: bool = True

    def configure(self, host: str, model: str, device: str | None, allow_files: bool) -> None:
        pick_device(device)
        self.model, self.device, self.allow_files = model, device, allow_files or is_loopback(host)

    def models(self) -> list[str]:
        """Read anew each time, so that a finished run shows at once."""
        names = [n for n in list_models(*CAPTIONERS) if self.allow_files or (SHIPPED / n).is_dir()]
        return names if self.model in names else [self.model, *names]

    def _listed(self, name: str) -> str:
        """Visitors choose among the listed models; they never name a path."""
        if name not in (names := self.models()):
            raise ParacapError(f"{name}: no such model; choose one of {', '.join(names)}")
        return name

    def pipeline(self, name: str) -> Pipeline:
        return Pipeline(self._listed(name), self.device)

    def settings(self, name: str, **changes: Any) -> Settings:
        """As `pipeline(name).settings`, without waiting for the model to load."""
        return resolve(defaults_of(self._listed(name)), changes)


context = Context()
