"""A plugin: the model `endless`, which writes until it is stopped if its prompt names a file."""

import os
import time
from pathlib import Path

from core.decoding.paragraph import Paragraph
from core.sources.base import Abilities, Source
from core.sources.registry import SOURCES, SourceKind

ABILITIES = Abilities(prompt=True, streaming=True)


class Endless(Source):
    def paragraphs(self, subject, request, on_text=None):
        if request.prompt.endswith(".began"):
            Path(request.prompt).touch()
            try:
                while True:
                    time.sleep(0.05)
                    if on_text:
                        on_text("A photo")
            finally:
                Path(request.prompt).with_suffix(".ended").touch()
        inherited = "a" if "PARACAP_PASSWORD" in os.environ else "no"
        return [Paragraph(f"A photo is {subject.image().width} wide, with {inherited} password.")]


SOURCES.add(
    "endless",
    SourceKind(
        "endless",
        "Endless",
        "",
        ABILITIES,
        lambda model, base_url: model,
        lambda model, device: Endless("endless", model, ABILITIES),
    ),
)
