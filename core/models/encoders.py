"""Photos to features. An encoder's name, `kind:model`, goes into every cache and checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from core.kernels.devices import rounded_type
from core.models import hub
from core.models.features import Features
from core.models.quantised import QuantisedTower, is_quantised
from core.support.errors import ParacapError

DEFAULT_ENCODER = f"siglip:{hub.SIGLIP}"
ROUNDED = "vlm-rounded"
BOTTOM_UP = "bottom-up"  # detector features that a data set brings along


class Encoder(Protocol):
    name: str

    def encode(self, image: Image.Image) -> Features: ...

    def encode_many(self, images: Sequence[Image.Image]) -> list[Features]:
        """In one pass, where that is faster and the model allows its rounding."""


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

    def encode_many(self, images: Sequence[Image.Image]) -> list[Features]:
        return [self.encode(image) for image in images]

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

    As `vlm-rounded:`, it computes in 8 bits on a CPU, and in half precision on a GPU.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self._device = name, device
        kind, _, self._base = name.partition(":")
        self._is_rounded = kind == ROUNDED
        self._together = 16 if self._is_rounded and device.type != "cpu" else 1

    @cached_property
    def _tower(self) -> tuple[Callable[[Tensor], Tensor], int]:
        """From pixels (B, 3, side, side) to tokens (B, K, H); and that side."""
        if self._is_rounded and is_quantised(self._base, self._device):
            tower = QuantisedTower(self._base)
            return tower, tower.side
        dtype = rounded_type(self._device) if self._is_rounded else torch.float32
        model = hub.load_model("AutoModelForImageTextToText", self._base, self._device, dtype).model
        vision, connector = model.vision_model, model.connector

        def tokens(pixels: Tensor) -> Tensor:
            return connector(vision(pixel_values=pixels.to(self._device, dtype)).last_hidden_state)

        return tokens, vision.config.image_size

    def encode(self, image: Image.Image) -> Features:
        return self.encode_many([image])[0]

    @torch.no_grad()
    def encode_many(self, images: Sequence[Image.Image]) -> list[Features]:
        (tower, side), found = self._tower, []
        for start in range(0, len(images), self._together):
            some = images[start : start + self._together]
            pixels = torch.cat([_pixels(image, side, Image.Resampling.LANCZOS) for image in some])
            found += [Features.of(self.name, own.mean(0), own) for own in tower(pixels).float()]
        return found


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
    if kind in ("vlm", ROUNDED):
        return VlmEncoder(name, device)
    if name == BOTTOM_UP:
        raise ParacapError(
            "bottom-up features cannot be computed from a photo; "
            "use this model on a data set that was prepared with --features"
        )
    raise ParacapError(f"unknown encoder {name!r}; expected siglip:MODEL or vlm:MODEL")
