"""Tiny models and files that the tests make for themselves."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from core.models import hub
from core.models.base import Captioner
from core.models.features import Features
from core.models.updown import UpDown, UpDownConfig
from core.selection.pool import Pool, Sentence
from core.selection.terms import Rating
from core.selection.wmd import WordMover

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
CPU = torch.device("cpu")
COLOURS = ("red", "green", "blue", "yellow")

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the Stanford data and the papers in ../shared"
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def paragraph_of(colour):
    return f"A {colour} ball lies on the floor. The ball is round and {colour}. The wall is white."


def ball_photo(colour, size=20):
    image = Image.new("RGB", (96, 64), "white")
    ImageDraw.Draw(image).circle((40, 36), size, colour)
    return image


def write_ball_photos(folder, count=8):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        colour = COLOURS[index % 4]
        ball_photo(colour, 12 + index).save(folder / f"{index}.png")
        (folder / f"{index}.txt").write_text(paragraph_of(colour))
    return folder


def write_bottom_up(folder, count=32):
    """Detector-like features that give the ball's colour away, and a table of their paragraphs."""
    (folder / "features").mkdir(parents=True)
    rng, rows = np.random.default_rng(0), []
    for index in range(count):
        regions = 0.1 * rng.random((rng.integers(10, 14), 2048), dtype=np.float32)
        regions[:, 50 * (index % 4) : 50 * (index % 4 + 1)] += 1
        np.savez(folder / "features" / f"{index}.npz", feat=regions)
        split = "val" if index < 4 else "test" if index < 8 else "train"
        text = paragraph_of(COLOURS[index % 4]) + " It shines." * (
            index % 3 == 0 and split == "train"
        )
        rows.append({"image_id": index, "caption": text, "split": split})
    (folder / "captions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def random_features(count, size=6, seed=0):
    generator = torch.Generator().manual_seed(seed)
    regions = [torch.randn(2 + index % 3, size, generator=generator) for index in range(count)]
    return [Features.of("test", own.mean(0), own) for own in regions]


def tiny_updown(**options):
    torch.manual_seed(0)
    words = ["<end>", "<unk>", ".", *"abcde"]
    return UpDown(UpDownConfig("test", 6, words, **{"width": 12, "dropout": 0.3} | options)).eval()


def write_tiny_vlm(name, folder, width=16):
    """The folder of a SmolVLM with the real tokenizer, two thin layers and random weights."""
    from transformers import AutoConfig, AutoModelForImageTextToText

    source = hub.locate(name)
    for path in source.iterdir():
        if path.suffix in (".json", ".txt", ".jinja"):
            shutil.copyfile(path, folder / path.name)
    config = AutoConfig.from_pretrained(source)
    thin = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 2}
    config.text_config.update(
        thin
        | {
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": width // 4,
            "initializer_range": 1.2 / width**0.5,
        }
    )
    config.vision_config.update(thin | {"num_attention_heads": 2})
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return str(folder)


@dataclass
class Rows:
    def take(self, rows):
        return self


class Bigram(Captioner):
    """A captioner whose scores are known: row t of the table follows token t."""

    first = end = 0

    def __init__(self, probabilities):
        super().__init__(None)
        self.table = torch.nn.Parameter(torch.tensor(probabilities).log())

    def start(self, features):
        return Rows()

    def step(self, state, tokens):
        return self.table[tokens], None

    def score(self, features, sequences):
        return self.table[[token for sequence in sequences for token in (0, *sequence[:-1])]]

    def tokenize(self, text):
        return [ord(letter) - 96 for letter in text.split()]

    def pieces(self, tokens):
        return [f" {chr(96 + token)}" for token in tokens]


def random_vectors(words):
    return {
        word: np.random.default_rng(list(word.encode())).normal(size=8).astype(np.float32)
        for word in words
    }


def pool_of(candidates, vectors=random_vectors, **terms):
    """From a list of (text, LS) for each candidate, and a function of a text for each other term."""
    sentences = [
        Sentence(candidate, position, text, tuple(text.lower().rstrip(".").split()), ls)
        for candidate, own in enumerate(candidates)
        for position, (text, ls) in enumerate(own)
    ]
    return Pool(
        sentences,
        lambda words: WordMover(words, vectors),
        lambda term, texts, chosen: [Rating(terms[term](text)) for text in texts],
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_paracap(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | options.pop("env", {})
    return subprocess.Popen(
        [sys.executable, "-m", "core", *map(str, arguments)], env=environment, **options
    )


def figure_5_candidates():
    """The ten candidate paragraphs of Kanani et al., Fig. 5."""
    text = (SHARED / "papers" / "kanani-2020.txt").read_text(encoding="utf-8")
    return re.findall(r"\*\*Candidate \d+:\*\*(.*?)(?=\*\*|\n)", text)
