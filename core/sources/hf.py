"""Any image-text-to-text model of transformers, through its own processor, template and `generate`.

Our filters and choosers run inside `generate` as one logits processor. So a seed means here what it
means for a checkpoint, and the words that the penalty displaced are known.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from core.datasets.subjects import Subject
from core.decoding.paragraph import Paragraph
from core.decoding.processors import TrigramPenalty
from core.decoding.search import Hypothesis, Steering, trace_step
from core.formats.text import as_paragraph
from core.kernels.devices import lock_for
from core.models import hub
from core.models.processors import check_plain, load_processor
from core.sources.base import DEFAULT_PROMPT, QUESTION, Listener, Source
from core.sources.given import plain
from core.sources.registry import OUTSIDE_DEFAULTS, SOURCES
from core.sources.request import Request, chooser_for, steering_for
from core.support.errors import ParacapError, first_line
from core.support.storage import digest_of


class Files(NamedTuple):
    name: str
    stamps: tuple[tuple[str, int, int], ...]  # each file's path, size and time


class _Speller:
    """A tokenizer, as `Paragraph` and `Ban` need it."""

    def __init__(self, tokenizer: Any, ends: Sequence[int]) -> None:
        self._tokenizer, self.ends, self.end = tokenizer, list(ends), ends[0]

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _after_a_word(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """Some tokenizers drop the space before the first token that they decode."""
        lead = self.encode("a")
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        first, *texts = self._tokenizer.batch_decode([[*lead, *r] for r in [(), *rows]], **options)
        return [text.removeprefix(first) for text in texts]

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        return self._after_a_word([[token] for token in tokens])

    def text(self, tokens: Sequence[int]) -> str:
        [text] = self._after_a_word([[token for token in tokens if token not in self.ends]])
        return text.replace("\ufffd", "")

    @cached_property
    def spellings(self) -> Sequence[str]:
        pieces = self.pieces(range(len(self._tokenizer)))
        return ["" if token in self.ends else piece for token, piece in enumerate(pieces)]


def _only(tokens: Tensor, scores: Tensor) -> Tensor:
    return torch.full_like(scores, -torch.inf).scatter_(1, tokens[:, None], 0.0)


class _Step:
    """One step of our search. Unless `generate` runs beams, it leaves each row one token."""

    def __init__(
        self, request: Request, steering: Steering, speller: _Speller, on_text: Listener | None
    ) -> None:
        self._request, self._steering, self._speller = request, steering, speller
        self._on_text, self._chooser = on_text, chooser_for([request], 1, speller.end)
        self._penalty = TrigramPenalty(request.filters.alpha)
        self._traces: list[dict[str, Tensor]] = []
        self._start: int | None = None  # the prompt's length

    def __call__(self, input_ids: Tensor, raw: Tensor) -> Tensor:
        self._start = input_ids.shape[1] if self._start is None else self._start
        history, opening = input_ids[:, self._start :], self._steering.opening
        filters, step = self._request.filters, history.shape[1] - len(opening)
        if step < 0:
            raw = _only(input_ids.new_full((len(raw),), opening[step]), raw)
        else:
            raw = self._steering.applied(raw, history)
            if step < filters.min_tokens:
                raw = raw.index_fill(1, input_ids.new_tensor(self._speller.ends), -torch.inf)
        scores = self._penalty(input_ids, raw)
        log_probs = (scores / filters.temperature).log_softmax(1)
        if self._on_text:
            self._on_text(self._speller.text(history[0].tolist()))
        if self._request.beams:
            return log_probs
        rows = torch.arange(len(raw), device=raw.device)
        _, tokens = self._chooser(log_probs, torch.zeros_like(rows), rows, max(step, 0))
        chosen = {"log_prob": log_probs.gather(1, tokens[:, None])[:, 0]}
        self._traces.append(trace_step(raw, scores, tokens, None) | chosen)
        return _only(tokens, scores)

    def hypothesis(self, output: Tensor, row: int) -> Hypothesis:
        tokens, ends = output[row, self._start :].tolist(), self._speller.ends
        if stops := [place for place, token in enumerate(tokens) if token in ends]:
            tokens = [*tokens[: stops[0]], self._speller.end]
        count = len(tokens)
        if not self._traces:
            return Hypothesis(tuple(tokens), torch.nan, None, (-1,) * count, (0.0,) * count)
        log_probs, displaced, margins = (
            tuple(torch.stack([trace[name][row] for trace in self._traces[:count]]).tolist())
            for name in ("log_prob", "displaced", "margins")
        )
        return Hypothesis(tuple(tokens), sum(log_probs), None, displaced, margins)


class HfSource(Source):
    def __init__(self, revision: Files, device: torch.device) -> None:
        identity = f"hf:{digest_of(repr(revision.stamps).encode())}"
        super().__init__(identity, revision, SOURCES["hf"].abilities, OUTSIDE_DEFAULTS)
        self._name, self._device, self._busy = revision.name, device, lock_for(device)
        dtype: Any = torch.float32 if device.type == "cpu" else "auto"
        self._network = hub.load_model("AutoModelForImageTextToText", self._name, device, dtype)
        self._processor = load_processor(self._name)
        if (tokenizer := getattr(self._processor, "tokenizer", None)) is None:
            raise ParacapError(f"{self._name}: it has no processor for both photos and text")
        own = self._network.generation_config.eos_token_id
        ends = [*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id]
        ends = [token for token in [*ends, tokenizer.sep_token_id] if token is not None]
        if not ends:
            raise ParacapError(f"{self._name}: it names no token that ends a reply")
        self._network.generation_config.eos_token_id = ends
        self._speller = _Speller(tokenizer, ends)
        if self._network.config.model_type in ("idefics3", "smolvlm"):
            self._processor.image_processor.do_image_splitting = False  # one tile, not 17

    @staticmethod
    def locate(name: str, base_url: str | None) -> Files:
        name = str(Path(name).expanduser()) if name.startswith("~") else name
        files = sorted(path for path in hub.locate(name).resolve().iterdir() if path.is_file())
        return Files(name, tuple((str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files))

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._busy, torch.inference_mode():
                yield
        except ParacapError:
            raise
        except (ImportError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise ParacapError(f"{self._name}: cannot be run ({first_line(error)})") from error

    def _inputs(self, image: Image.Image, instruction: str) -> dict[str, Any]:
        """A model without a chat template, such as BLIP, gets no instruction but the user's."""
        processor = self._processor
        check_plain(processor.tokenizer.added_tokens_decoder, instruction, "the prompt")
        if processor.chat_template:
            turn = [
                {"type": "image", "image": image},
                {"type": "text", "text": instruction or DEFAULT_PROMPT},
            ]
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": turn}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            )
        else:
            text = f"{getattr(processor, 'image_token', '')}{instruction}" or None
            inputs = processor(images=image, text=text, return_tensors="pt")
        return dict(inputs.to(self._device, self._network.dtype))

    def _opening(self, inputs: dict[str, Any], start: str) -> list[int]:
        """After "Assistant:" an answer begins with a space, and after a new line without."""
        check_plain(self._processor.tokenizer.added_tokens_decoder, start, "start_with")
        last = inputs["input_ids"][0, -1:].tolist() if "input_ids" in inputs else []
        before = self._speller.text(last)
        lead = self._speller.encode(before)
        whole = self._speller.encode(before + " " * bool(before[-1:].strip()) + start)
        return whole[len(lead) :] if whole[: len(lead)] == lead else self._speller.encode(start)

    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        image, speller, start = subject.image(), self._speller, request.start_with
        with self._running():
            inputs = self._inputs(image, request.prompt)
            opening = self._opening(inputs, start) if start else []
            step = _Step(request, steering_for(request, opening, speller), speller, on_text)
            output = self._network.generate(
                **inputs,
                logits_processor=[step],
                max_new_tokens=len(opening) + request.max_tokens,
                do_sample=request.count > 1,  # only then does it give several; `step` has chosen
                num_return_sequences=request.count,
                num_beams=request.beams or 1,
                return_dict_in_generate=False,
            )
            return [
                Paragraph.of(speller, step.hypothesis(output, row), start, len(opening), _tidy)
                for row in range(request.count)
            ]

    def yes_probabilities(self, image: Image.Image, sentences: Sequence[str]) -> list[float]:
        """For each sentence, P(yes) / (P(yes) + P(no)) when asked whether it is true of the photo."""
        found, encoded = [], None
        with self._running():
            answers = [self._first_tokens(word) for word in ("yes", "no")]
            for sentence in sentences:
                inputs = self._inputs(image, QUESTION.format(sentence))
                if encoded := encoded or self._encoded(inputs):
                    inputs = {k: v for k, v in inputs.items() if not k.startswith("pixel_")}
                    inputs["mm_encoder_outputs"] = {"image": encoded}
                [logits] = self._network.generate(
                    **inputs,
                    max_new_tokens=1,
                    do_sample=False,
                    num_beams=1,
                    output_logits=True,
                    return_dict_in_generate=True,
                ).logits
                yes, no = (logits[0, tokens].float().logsumexp(0) for tokens in answers)
                found.append(float((yes - no).sigmoid()))
        return found

    def _first_tokens(self, word: str) -> list[int]:
        forms = [space + form for space in ("", " ") for form in (word, word.capitalize())]
        firsts = {self._speller.encode(form)[0] for form in forms}
        return [token for token in sorted(firsts) if self._speller.text([token]).strip()]

    def _encoded(self, inputs: dict[str, Any]) -> Any:
        """The vision tower's output, if the model can take that in place of the pixels."""
        network = self._network
        encode = getattr(network.base_model, "get_image_features", None)
        if not (encode and "mm_encoder_outputs" in inspect.signature(network.forward).parameters):
            return None
        wanted = inputs.keys() & inspect.signature(encode).parameters.keys()
        return encode(**{name: inputs[name] for name in wanted}, return_dict=True)


def _tidy(text: str) -> str:
    return as_paragraph(plain(text))
