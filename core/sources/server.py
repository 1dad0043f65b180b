"""Candidates from a chat server: Ollama, vLLM, llama.cpp or a hosted service.

A server gives finished text. So steering is asked for in the instruction, and then enforced here.
"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

from PIL import Image

from core.datasets.subjects import Subject
from core.decoding.paragraph import Paragraph
from core.formats.text import as_paragraph, as_sentence, is_finished, sentences
from core.sources.base import DEFAULT_PROMPT, QUESTION, Listener, Source
from core.sources.chat import Chat, Reply, address_of, photo_part
from core.sources.given import begun, plain
from core.sources.registry import OUTSIDE_DEFAULTS, SOURCES
from core.sources.request import Request
from core.support.errors import ParacapError, ParacapWarning, SettingError

_PATIENCE = 3  # requests in a row that may bring nothing usable
_SEED_STEP = 1_000_003  # between one photo's requests, so that near seeds share none


def _instruction(request: Request) -> str:
    parts = [request.prompt or DEFAULT_PROMPT]
    if request.start_with:
        parts.append(f'Begin your answer with exactly these words: "{request.start_with}"')
    if request.ban:
        parts.append(f"Never use these words: {', '.join(request.ban)}.")
    return "\n".join(parts)


def _read(reply: Reply, request: Request) -> tuple[str, str]:
    """A reply's paragraph; or nothing, and what was wrong with it."""
    parts = sentences(plain(reply.text))
    if reply.is_cut and not (parts and is_finished(parts[-1])):
        parts = parts[:-1]
    if not parts:
        return "", "cut off before a sentence ended; raise max_tokens" if reply.is_cut else "empty"
    text = as_paragraph(begun(" ".join(map(as_sentence, parts)), request.start_with))
    return request.allowed(text), "made of sentences with a banned word"


def _yes_probability(reply: Reply) -> float | None:
    yes, no = (
        sum(math.exp(score) for token, score in reply.first_tokens if token.strip().lower() == word)
        for word in ("yes", "no")
    )
    said = re.match(r"\W*(?:answer\W+)?(yes|no)\b", reply.text.lower())
    if yes + no > 0.5 or (yes + no and not said):  # the first token may be a Markdown mark
        return yes / (yes + no)
    return float(said[1] == "yes") if said else None


class ServerSource(Source):
    def __init__(self, revision: tuple[str, str], device: object) -> None:
        self._name, address = revision
        identity = f"openai:{self._name}@{address}"
        super().__init__(identity, revision, SOURCES["openai"].abilities, OUTSIDE_DEFAULTS)
        self._chat = Chat(self._name, address)

    @staticmethod
    def locate(name: str, base_url: str | None) -> tuple[str, str]:
        return name, address_of(base_url)

    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        photo = photo_part(subject.image())
        try:
            texts = self._draw(photo, request, on_text)
        except SettingError:
            raise
        except ParacapError as error:
            raise ParacapError(f"{subject.name}: {error}") from None
        if len(texts) > 2 and len(set(texts)) == 1:
            warnings.warn(
                f"every candidate of {self._name} is the same; the server may ignore temperature",
                ParacapWarning,
                stacklevel=2,
            )
        return [Paragraph(text) for text in texts]

    def _draw(self, photo: dict[str, Any], request: Request, on_text: Listener | None) -> list[str]:
        """Ask for what is missing, each time with a new seed, as many servers ignore `n`."""
        texts: list[str] = []
        asked, idle, fault = 0, 0, "empty"
        while (missing := request.count - len(texts)) > 0 and idle < _PATIENCE:
            options = {"temperature": request.temperature, "max_tokens": request.max_tokens}
            if request.samples:
                options["seed"] = (request.seed + asked * _SEED_STEP) % 2**31
            if request.top_p < 1:
                options["top_p"] = request.top_p
            if missing > 1:
                options["n"] = missing
            asked, idle = asked + 1, idle + 1
            for reply in self._chat.ask(photo, _instruction(request), **options):
                text, fault = _read(reply, request)
                if text:
                    texts.append(text)
                    idle = 0
            if on_text:
                on_text(texts[0] if texts else "")
        if not texts:
            raise ParacapError(f"the replies of {self._name} were {fault}")
        return texts[: request.count]

    def yes_probabilities(self, image: Image.Image, sentences: Sequence[str]) -> list[float]:
        """For each sentence, how likely the answer is yes when asked whether it is true of the photo.

        From a server that gives no log-probabilities it is 1 or 0, and 0.5 for any other answer.
        """
        photo, found = photo_part(image), []
        options = {"temperature": 0, "max_tokens": 8, "logprobs": True, "top_logprobs": 5}
        for sentence in sentences:
            replies = self._chat.ask(photo, QUESTION.format(sentence), **options)
            found.append(_yes_probability(replies[0]) if replies else None)
        if len(found) > 1 and all(value is None for value in found):
            raise ParacapError(f"{self._name} answered neither yes nor no to any sentence")
        return [0.5 if value is None else value for value in found]
