"""Photos to features. An encoder's name, `kind:model`, goes into every cache and checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from core.kernels.bfloat16 import has_bfloat16
from core.models import hub
from core.models.features import Features
from core.models.tower import RoundedTower
from core.support.errors import ParacapError

DEFAULT_ENCODER = f"siglip:{hub.SIGLIP}"
BOTTOM_UP = "bottom-up"  # detector features that a data set brings along


class Encoder(Protocol):
    name: str

    def encode(self, image: Image.Image) -> Features: ...


def _pixels(image: Image.Image, side: int, resample: Image.Resampling) -> Tensor:
    """(1, 3, side, side) in -1 to 1. Both model families read the whole photo, squeezed."""
    array = np.asarray(image.resize((side, side), resample), dtype=np.float32)
    return torch.from_numpy(array).permute(2, 0, 1)[None] / 127.5 - 1


class SiglipEncoder:
    """One pass gives the global vector; the same pooling head gives one for each of nine windows.

    So regions, photos and texts all lie in one space. Each tower loads on first use.
    """

    def __init__(self, model: str, device: torch.device) -> None:
        self.name = f"siglip:{model}"
        self._model, self._device = model, device

    @cached_property
    def _vision(self) -> Any:
        return hub.load_model("SiglipVisionModel", self._model, self._device)

    @cached_property
    def _text(self) -> tuple[Any, Any]:
        model = hub.load_model("SiglipTextModel", self._model, self._device)
        return hub.load_tokenizer(self._model), model

    @torch.no_grad()
    def encode(self, image: Image.Image) -> Features:
        config = self._vision.config
        pixels = _pixels(image, config.image_size, Image.Resampling.BILINEAR)
        output = self._vision(pixel_values=pixels.to(self._device))
        side = config.image_size // config.patch_size
        grid = output.last_hidden_state.view(side, side, -1)
        span = round(side * 3 / 7)  # 6 of 14 patches
        starts = (0, (side - span) // 2, side - span)
        corners = [(x, y) for y in starts for x in starts]
        windows = torch.stack([grid[y : y + span, x : x + span].flatten(0, 1) for x, y in corners])
        boxes = torch.tensor([(x, y, x + span, y + span) for x, y in corners]) / side
        return Features.of(self.name, output.pooler_output[0], self._vision.head(windows), boxes)

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        """(N, D), half precision. SigLIP 2 needs lower case and its full padding."""
        tokenizer, model = self._text
        ids = tokenizer(
            [text.lower() for text in texts],
            padding="max_length",
            truncation=True,
            max_length=model.config.max_position_embeddings,
            return_tensors="pt",
        ).input_ids.to(self._device)
        vectors = [model(input_ids=chunk).pooler_output for chunk in ids.split(16)]
        return torch.cat(vectors).half().cpu()


class VlmEncoder:
    """The frozen vision tower and connector of a SmolVLM-family model, on a single tile.

    As `vlm-rounded:`, it computes in bfloat16 on the processors that have it.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self._device = name, device

    @cached_property
    def _tower(self) -> tuple[Callable[[Tensor], Tensor], Any, int]:
        """From pixels to patches; the connector; and the tile's side."""
        kind, _, base = self.name.partition(":")
        model = hub.load_model("AutoModelForImageTextToText", base, self._device).model
        vision, side = model.vision_model, model.vision_model.config.image_size
        if kind == "vlm-rounded" and has_bfloat16(self._device):
            return RoundedTower(vision), model.connector, side
        return lambda pixels: vision(pixel_values=pixels).last_hidden_state, model.connector, side

    @torch.no_grad()
    def encode(self, image: Image.Image) -> Features:
        patches, connector, side = self._tower
        tokens = connector(
            patches(_pixels(image, side, Image.Resampling.LANCZOS).to(self._device))
        )[0]
        return Features.of(self.name, tokens.mean(0), tokens)


@cache
def load_siglip(name: str, device: torch.device) -> SiglipEncoder:
    kind, _, model = name.partition(":")
    if kind != "siglip":
        raise ParacapError(f"{name} features cannot be compared with text; this needs SigLIP's")
    return SiglipEncoder(model, device)


@cache
def load_encoder(name: str, device: torch.device) -> Encoder:
    kind = name.partition(":")[0]
    if kind == "siglip":
        return load_siglip(name, device)
    if kind in ("vlm", "vlm-rounded"):
        return VlmEncoder(name, device)
    if name == BOTTOM_UP:
        raise ParacapError(
            "bottom-up features cannot be computed from a photo; "
            "use this model on a data set that was prepared with --features"
        )
    raise ParacapError(f"unknown encoder {name!r}; expected siglip:MODEL or vlm:MODEL")
