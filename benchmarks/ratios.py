"""The rows of the papers' models: training, search, selection and reward."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median

import numpy as np
import torch

from benchmarks.timing import Timing, agree, in_turns
from core.decoding.choosers import Greedy, Sampler
from core.decoding.penalty import penalise_sequences
from core.decoding.search import Filters, search
from core.evaluation.cider import CiderD
from core.formats.photos import load_photo
from core.formats.text import sentences, words
from core.kernels.devices import keep_freed_memory
from core.models import hub
from core.models.encoders import BOTTOM_UP, load_encoder
from core.models.features import Features
from core.models.updown import UpDown, UpDownConfig
from core.models.vlm import Vlm, VlmConfig
from core.pipeline import Pipeline
from core.selection.engine import load_engine
from core.selection.paper import length_penalty, select
from core.selection.pool import Sentence
from core.selection.vectors import default_vectors
from core.selection.wmd import WordMover
from core.settings import Settings
from core.training.likelihood import token_log_probs
from core.training.loop import make_optimiser
from core.training.settings import LoopSettings
from workbench.examples import examples

BATCH, TOKENS, VOCABULARY = 32, 70, 4963
# Multiply-adds for a token, in training and in greedy search.
TRAINING_ADDS, SEARCH_ADDS = 9.1e6, 8.8e6


def _against_product(work: Callable[[], object], flops: float, device: torch.device) -> Timing:
    """The yardstick's seconds are what the work would take at the matrix product's rate.

    `flops` are a token's.
    """
    a, b, out = torch.randn(3, 2048, 2048, device=device)
    work(), torch.mm(a, b, out=out)
    ours, product = in_turns(work, lambda: torch.mm(a, b, out=out), 15, device)
    rate = 2 * 2048**3 / product
    return (
        ours,
        flops * BATCH * TOKENS / rate,
        f"matrix product, {rate / 1e9:.0f} GFLOP/s",
    )


def _paper_size(device: torch.device, rounded: bool) -> tuple[UpDown, list[Features]]:
    """`rounded` is how `--preset paper` makes a model; the shipped ones are not."""
    torch.manual_seed(0)
    vocabulary = [str(word) for word in range(VOCABULARY)]
    model = UpDown(UpDownConfig(BOTTOM_UP, 2048, vocabulary, rounded=rounded))
    return model.to(device), [
        Features.of(BOTTOM_UP, r.mean(0), r) for r in torch.rand(BATCH, 36, 2048)
    ]


def xe_step(device: torch.device, rounded: bool = True) -> Timing:
    keep_freed_memory()  # as `paracap train` does
    model, features = _paper_size(device, rounded)
    targets = torch.randint(2, VOCABULARY, (BATCH, TOKENS))
    with torch.no_grad():
        state = model.eval().start(features[:1])
        stepped = [
            model.step(state, token[None].to(device))[0]
            for token in (torch.tensor(0), *targets[0, :-1])
        ]
        agree(
            torch.allclose(
                model.score(features[:1], targets[:1].tolist()), torch.cat(stepped), atol=1e-3
            ),
            "score and step",
        )
    optimiser, rows = make_optimiser(model.train(), LoopSettings()), targets.tolist()

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=model.trains_in_bfloat16):
            loss = -token_log_probs(model.score(features, rows), rows).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimiser.step()

    return _against_product(step, 6 * TRAINING_ADDS, device)


def greedy_batch(device: torch.device, rounded: bool = True) -> Timing:
    model, features = _paper_size(device, rounded)
    plain = _paper_size(device, rounded=False)[0].half().float().eval()
    model.half().float().eval()  # as from a checkpoint
    filters = Filters(alpha=2, min_tokens=TOKENS, max_tokens=TOKENS)
    written = [h.tokens for h in search(model.freeze(), features, Greedy(), filters)]
    agree({len(tokens) for tokens in written} == {TOKENS}, "the lengths")
    with torch.no_grad():
        scores = penalise_sequences(plain.score(features[:3], written[:3]), written[:3], 2)
    scores[:, model.end] = -torch.inf
    chosen = scores.gather(1, torch.tensor(written[:3], device=device).view(-1, 1))[:, 0]
    agree(
        bool((scores.amax(1) - chosen).max() < (1e-2 if rounded else 1e-4)),
        "the written tokens, and the best ones in float32",
    )
    return _against_product(
        lambda: search(model, features, Greedy(), filters), 2 * SEARCH_ADDS, device
    )


def _samples(count: int, tokens: int, photo: int = 0) -> list[str]:
    caption = Pipeline("updown-xe", "cpu").caption(
        examples()[photo].path,
        method="select",
        candidates=count,
        temperature=1,
        min_tokens=tokens,
        ls=False,
        threshold=0,
    )
    return [candidate.text for candidate in caption.candidates]


def _gensim_selection(
    candidates: Sequence[Sentence], distance: Callable[..., float], settings: Settings
) -> list[str]:
    """The paper's equations, written plainly over gensim's distance."""
    chosen = [max((s for s in candidates if s.position == 0), key=lambda s: s.ls or 0)]
    for position in range(1, 1 + max(s.position for s in candidates)):
        rivals = [s for s in candidates if s.position == position]
        middle = median(len(s.words) for s in rivals)
        scores = [
            ((s.ls or 0) + fmean(distance(s.words, other.words, norm=False) for other in chosen))
            * length_penalty(len(s.words), middle, settings.mml)
            for s in rivals
        ]
        if max(scores) >= settings.threshold:
            chosen.append(rivals[int(np.argmax(scores))])
    return [s.text for s in chosen]


def selection(device: torch.device) -> Timing:
    """Ten candidates of eleven sentences, as in the paper's Fig. 5: up to 550 pairs."""
    from gensim.models import KeyedVectors

    cpu, settings = torch.device("cpu"), Settings()
    texts = [" ".join(sentences(text)[:11]) for text in _samples(10, 170)]
    pool = load_engine(cpu).pool(texts, settings)
    candidates = pool.sentences
    known = default_vectors(cpu)(sorted({word for s in candidates for word in s.words}))
    keyed = KeyedVectors(len(next(iter(known.values()))))
    keyed.add_vectors(list(known), list(known.values()))

    def ours() -> list[str]:
        mover = WordMover(
            [s.words for s in candidates], lambda wanted: {word: known[word] for word in wanted}
        )
        return [s.text for s in select(replace(pool, mover_of=lambda _: mover), settings).chosen]

    def theirs() -> list[str]:
        return _gensim_selection(candidates, keyed.wmdistance, settings)

    agree(ours() == theirs(), "the chosen sentences")
    return *in_turns(ours, theirs, 9, cpu), f"gensim's wmdistance, {len(candidates)} sentences"


def reward(device: torch.device) -> Timing:
    """A sample and a greedy paragraph for each image of a batch, each against one reference."""
    from pycocoevalcap.cider.cider import Cider

    texts = [words(text) for photo in range(3) for text in _samples(BATCH, 60, photo)]
    random.Random(0).shuffle(texts)
    references, written = texts[:BATCH], [texts[BATCH : 2 * BATCH], texts[2 * BATCH :]]
    cider, truth = (
        CiderD([[text] for text in references]),
        {i: [" ".join(text)] for i, text in enumerate(references)},
    )
    joined = [{i: [" ".join(text)] for i, text in enumerate(own)} for own in written]

    def ours() -> list[list[float]]:
        return [[cider.score(text, [image]) for image, text in enumerate(own)] for own in written]

    def theirs() -> list[list[float]]:
        return [Cider().compute_score(truth, own)[1] for own in joined]

    agree(bool(np.allclose(ours(), theirs(), atol=1e-9)), "the rewards")
    return *in_turns(ours, theirs, 15, torch.device("cpu")), "pycocoevalcap's Cider"


def vlm_samples(device: torch.device) -> Timing:
    """From the photo to ten samples of 100 tokens. An untrained adapter leaves the base as it is."""
    image, model = (
        load_photo(examples()[0].path).image.resize((512, 512)),
        Vlm(VlmConfig()).to(device).freeze(),
    )
    base = hub.load_model("AutoModelForImageTextToText", hub.SMOLVLM, device)
    pixels = (torch.from_numpy(np.array(image)).permute(2, 0, 1) / 127.5 - 1)[None, None].to(device)
    prompt = torch.cat([model.prompt, model.prompt.new_tensor([model.first])])[None]
    encoder = load_encoder(model.encoder, device)

    def generate(tokens: int, **options: object) -> torch.Tensor:
        return base.generate(
            input_ids=prompt,
            pixel_values=pixels,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            **options,
        )[:, prompt.shape[1] :]

    [own] = search(model, [encoder.encode(image)], Greedy(), Filters(min_tokens=12, max_tokens=12))
    banned = model.banned.isneginf().nonzero()[:, 0].tolist()
    agree(
        list(own.tokens) == generate(12, do_sample=False, suppress_tokens=banned)[0].tolist(),
        "the greedy tokens",
    )

    def ours() -> object:
        sampler = Sampler([(0, sample) for sample in range(10)], 100)
        return search(model, [encoder.encode(image)], sampler, Filters(2, 0.7, 100, 100), copies=10)

    times = in_turns(
        ours,
        lambda: generate(100, do_sample=True, temperature=0.7, top_k=0, num_return_sequences=10),
        1,
        device,
    )
    return *times, "transformers' generate"
