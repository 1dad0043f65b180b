"""The default's language model against llama.cpp with the same base model at 8 bits (Q8_0).

Both read one prompt with a photo's tokens, and then sample 50 tokens for each paragraph at
temperature 0.7. llama.cpp shares the prompt's cache among its paragraphs, and uses its own sampler
with its usual top-k of 40. Only our side has an adapter and the trigram penalty.
"""

from __future__ import annotations

import ctypes
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from typing import Any

import torch
from torch import Tensor

from benchmarks.timing import Timing, Unavailable, agree, in_turns
from core.decoding.choosers import Sampler
from core.decoding.search import Filters, search
from core.formats.photos import load_photo
from core.models import hub
from core.models.base import Captioner
from core.models.checkpoint import load_model
from core.models.encoders import load_encoder
from core.settings import DEFAULT_MODEL
from workbench.examples import examples

GGUF_VARIABLE = "PARACAP_GGUF"
TOKENS, TEMPERATURE = 50, 0.7


@cache
class _LlamaCpp:
    def __init__(self, path: str, rows: int, has_flash: bool) -> None:
        import llama_cpp as api

        self._api, self._rows = api, rows
        self._quiet = api.llama_log_callback(lambda *_: None)
        api.llama_log_set(self._quiet, ctypes.c_void_p())
        api.llama_backend_init()
        model = api.llama_model_load_from_file(path.encode(), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_threads = options.n_threads_batch = torch.get_num_threads()
        options.n_ctx, options.n_seq_max, options.kv_unified = 512, rows, True
        options.flash_attn_type = int(has_flash)
        self._context = api.llama_init_from_model(model, options)
        self._size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self._sampler = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        for link in (
            api.llama_sampler_init_top_k(40),
            api.llama_sampler_init_temp(TEMPERATURE),
            api.llama_sampler_init_dist(0),
        ):
            api.llama_sampler_chain_add(self._sampler, link)

    def _decode(self, batch: Any, places: list[tuple[int, int]], has_scores: bool) -> None:
        batch.n_tokens = len(places)
        for index, (position, row) in enumerate(places):
            batch.pos[index], batch.n_seq_id[index], batch.seq_id[index][0] = position, 1, row
            batch.logits[index] = has_scores or index == len(places) - 1
        agree(self._api.llama_decode(self._context, batch) == 0, "llama.cpp refused a batch")

    def write(self, prompt: Tensor, first: int, count: int) -> Tensor:
        """After a prompt's embeddings (P, H). Returns the first row's last scores (V,)."""
        api, memory = self._api, self._api.llama_get_memory(self._context)
        api.llama_memory_clear(memory, False)
        batch = api.llama_batch_init(*prompt.shape, 1)
        ctypes.memmove(batch.embd, prompt.data_ptr(), prompt.nbytes)
        self._decode(batch, [(position, 0) for position in range(len(prompt))], False)
        api.llama_batch_free(batch)
        for row in range(1, self._rows):
            api.llama_memory_seq_cp(memory, 0, row, -1, -1)
        batch, tokens = api.llama_batch_init(self._rows, 0, 1), [first] * self._rows
        for step in range(count):
            for row, token in enumerate(tokens):
                batch.token[row] = token
            self._decode(batch, [(len(prompt) + step, row) for row in range(self._rows)], True)
            tokens = [
                api.llama_sampler_sample(self._sampler, self._context, r) for r in range(self._rows)
            ]
        api.llama_batch_free(batch)
        return torch.tensor(api.llama_get_logits_ith(self._context, 0)[: self._size])


def _peer_writes(options: tuple[str, int, bool], prompt: Tensor, first: int, count: int) -> Tensor:
    return _LlamaCpp(*options).write(prompt, first, count)


def _asked(peer: ProcessPoolExecutor, *arguments: Any) -> Tensor:
    return peer.submit(_peer_writes, *arguments).result()


def _paragraphs(rows: int, device: torch.device) -> Timing:
    if device.type != "cpu" or not (path := os.environ.get(GGUF_VARIABLE)):
        raise Unavailable(
            f"needs a CPU, llama-cpp-python and {GGUF_VARIABLE}; see docs/performance.md"
        )
    model: Any = load_model(DEFAULT_MODEL, Captioner, device, frozen=True)  # type: ignore[type-abstract]
    photo = load_encoder(model.encoder, device).encode(load_photo(examples()[0].path).image)
    base = hub.load_model("AutoModelForImageTextToText", model.config.base, device)
    embed = base.model.text_model.embed_tokens
    prompt = embed(model.prompt)
    prompt[model.prompt == base.config.image_token_id] = photo.regions.float()
    whole = torch.cat([prompt, embed(torch.tensor([model.first]))])[None]
    expected = base.lm_head(base.model.text_model(inputs_embeds=whole).last_hidden_state[0, -1])
    del base

    def ours() -> object:
        sampler = Sampler([(0, row) for row in range(rows)], TOKENS)
        with model.working():
            return search(model, [photo], sampler, Filters(2, TEMPERATURE, TOKENS, TOKENS), rows)

    timings = []
    for has_flash in (False, True):  # the yardstick is the faster of its two kinds of attention
        # In one process, ONNX Runtime would change the AMX tiles that llama.cpp sets up only once.
        with ProcessPoolExecutor(1, get_context("spawn")) as peer:
            ask = partial(_asked, peer, (path, rows, has_flash), prompt, model.first)
            gap = ask(1).softmax(0) - expected.softmax(0)
            agree(gap.abs().max() < 0.1, "llama.cpp's and transformers' scores")
            ours()
            timings.append(in_turns(ours, partial(ask, TOKENS), 5, device))
    return *min(timings, key=lambda pair: pair[1] / pair[0]), "llama.cpp, Q8_0"


def one_paragraph(device: torch.device) -> Timing:
    return _paragraphs(1, device)


def seven_paragraphs(device: torch.device) -> Timing:
    return _paragraphs(7, device)
