"""A tiny captioner on an encoder that reads pixels, for this process or, as a plugin, for others."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from core.models.checkpoint import save_model
from core.models.encoders import VlmEncoder
from core.models.features import Features
from core.models.updown import UpDown, UpDownConfig
from core.support.storage import home

ENCODER = "vlm:pixels"
# Twelve candidates make batches of four photos.
SETTINGS = {"candidates": 12, "max_tokens": 8, "min_tokens": 3, "ls": False, "ds": False}
OPTIONS = ["--candidates=12", "--max-tokens=8", "--min-tokens=3", "--no-ls", "--no-ds"]


def write_model(folder):
    torch.manual_seed(0)
    words = ["<end>", "<unk>", ".", "ball", "wall", "red", "lies", "there"]
    model = UpDown(UpDownConfig(ENCODER, 6, words, width=12))
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_()  # so that the photo matters
    save_model(model, folder)
    return folder


def write_photos(folder, count):
    """Photo n is 100 + n pixels wide."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        noise = np.random.default_rng(number).integers(0, 256, (2, 100 + number, 3), np.uint8)
        Image.fromarray(noise).save(folder / f"{number:03}.png")
        (folder / f"{number:03}.txt").write_text(f"Ball {number} lies there.")
    return [(str(path), path) for path in sorted(folder.glob("*.png"))]


def encode(self, image):
    """Writes its rank and the photo into FAKE_LOG. At photo FAKE_CRASH, dies once others are kept."""
    number = image.width - 100
    if os.environ.get("FAKE_CRASH") == str(number):
        deadline = time.monotonic() + 200
        while len(list(home().rglob("*.jsonl"))) < 4 and time.monotonic() < deadline:
            time.sleep(0.05)
        os._exit(9)
    if log := os.environ.get("FAKE_LOG"):
        with Path(log).open("a") as file:
            file.write(f"{os.environ.get('RANK', 0)} {number}\n")
    regions = torch.tensor(np.asarray(image)[0, :6].reshape(3, 6) / 64 - 2)
    return Features.of(self.name, regions.mean(0), regions)


def encode_many(self, images):
    return [encode(self, image) for image in images]


def install():
    VlmEncoder.encode, VlmEncoder.encode_many = encode, encode_many
