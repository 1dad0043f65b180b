import io
import math
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from core import Caption, ParacapError, Pipeline, Settings, evaluate, select
from core.datasets.subjects import PhotoSubject
from core.decoding.paragraph import Paragraph
from core.formats.photos import load_photo
from core.formats.text import repeated_trigrams, words
from core.kernels.linear import has_half_kernels
from core.models.encoders import SiglipEncoder
from core.models.language import LanguageDiscriminator
from core.selection.results import ScoredSentence
from core.settings import METHODS, resolve
from core.sources import checkpoint
from core.support.errors import SettingError
from tests.support import CPU, ball_photo, needs_gpu
from workbench.examples import examples

PHOTO = examples()[1].path


@pytest.fixture(scope="module")
def updown():
    return Pipeline("updown", "cpu")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_writes_like_a_person_and_explains_each_word(updown, method):
    caption = updown.caption(PHOTO, method=method)
    assert "cat" in caption.text
    assert re.fullmatch(r"([A-Z][^.<]*[^ .]\. ?)+", caption.text)
    assert [word.text for word in caption.words] == caption.text.split()
    assert all(caption.text.startswith(word.text, word.start) for word in caption.words)
    assert all(sum(word.attention) == pytest.approx(1) for word in caption.words)
    assert bool(caption.sentences) == (method in ("select", "consensus", "checked"))


def test_the_penalty_removes_repeats_from_a_shipped_model():
    plain, penalised = (
        Pipeline("updown-xe", "cpu").caption(PHOTO, method="greedy", alpha=alpha).text
        for alpha in (0, 2)
    )
    assert repeated_trigrams(words(plain)) > 3 * repeated_trigrams(words(penalised))


def test_each_setting_recomputes_only_its_own_stage(updown, monkeypatch):
    calls = Counter()
    for owner, name in (
        (SiglipEncoder, "encode"),
        (checkpoint, "search"),
        (LanguageDiscriminator, "rate"),
    ):
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, n=name, f=real: calls.update([n]) or f(*given)
        )
    photo = ball_photo("purple", 7)
    updown.caption(photo, method="select")
    updown.caption(photo, method="select", threshold=3, mml=9)
    assert calls == {"encode": 1, "search": 1, "rate": 1}
    updown.caption(photo, method="select", alpha=9)
    assert calls == {"encode": 1, "search": 2, "rate": 2}


@pytest.mark.skipif(not has_half_kernels(CPU), reason="searches are shared only on x86")
def test_writing_ahead_shares_a_search_and_changes_no_paragraph(updown, monkeypatch):
    subject = PhotoSubject.of(load_photo(PHOTO), updown.device)
    variants = [
        updown.settings(**changes)
        for changes in (
            {"method": "greedy", "alpha": 0},
            {"method": "select", "candidates": 3},
            {"method": "beam"},
            {"method": "sample", "alpha": 5, "seed": 3},
            {"method": "greedy", "max_tokens": 9},
        )
    ]
    updown._writer._written.clear()
    alone = [updown.run(subject, settings).text for settings in variants]
    updown._writer._written.clear()
    searches, real = [], checkpoint.search
    monkeypatch.setattr(
        checkpoint, "search", lambda *given: searches.append(given[4]) or real(*given)
    )
    updown.write_ahead(subject, variants, lambda text: None)
    assert [updown.run(subject, settings).text for settings in variants] == alone
    assert searches == [5, 1, 1]


def test_stored_candidates_keep_their_name(updown):
    assert updown.search_identity(Settings()).partition(" ")[2] == (
        "_Request(filters=Filters(alpha=2.0, temperature=1.0, min_tokens=1, max_tokens=175), "
        "beams=0, samples=10, seed=0, top_p=1.0)"
    )


def test_more_candidates_keep_the_first_and_a_seed_changes_them(updown):
    def candidates(**settings):
        return [c.text for c in updown.caption(PHOTO, method="select", **settings).candidates]

    assert (
        candidates(candidates=2) == candidates(candidates=4)[:2] != candidates(candidates=2, seed=1)
    )


def test_threads_get_what_they_would_alone(updown):
    def caption(seed):
        return updown.caption(PHOTO, method="select", seed=seed, candidates=3).text

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(caption, range(10, 14)))
    updown._writer._written.clear()
    assert together == [caption(seed) for seed in range(10, 14)]


@needs_gpu
@pytest.mark.parametrize("model", ["updown", "smolvlm"])
def test_a_gpu_captions(model):
    assert "cat" in Pipeline(model, "cuda").caption(PHOTO, solver="batched").text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": -1}, "alpha must be a number from 0 to 100"),
        ({"threshold": math.nan}, "from 0 to 100; got nan"),
        ({"temperature": math.inf}, "from 0.01 to 5"),
        ({"candidates": 2.5}, "whole number from 1 to 100"),
        ({"candidates": True}, "whole number"),
        ({"mml": "3"}, "mml must be a number"),
        ({"method": "best"}, "one of greedy"),
        ({"aplha": 1}, "unknown setting 'aplha'"),
    ],
)
def test_a_bad_setting_is_refused_with_its_range(changes, message):
    with pytest.raises(SettingError, match=message):
        Settings().updated(changes)


def test_the_library_refuses_what_is_not_text_or_a_whole_photo(updown):
    with pytest.raises(ParacapError, match="got None"):
        select(["A dog.", None])
    with pytest.raises(ParacapError, match="image 1: the caption is not text"):
        evaluate({1: math.nan}, {1: "A dog."})
    with pytest.raises(ParacapError, match="truncated"):
        updown.caption(Image.open(io.BytesIO(PHOTO.read_bytes()[:20_000])))
    with pytest.raises(ParacapError, match=r"one of: language, language-brief$"):
        select(["A dog."], language="nope")


def test_a_call_wins_over_a_methods_defaults_which_win_over_the_models():
    defaults = {
        "all": {"method": "consensus", "alpha": 1, "mml": 4},
        "consensus": {"alpha": 3, "relatedness": 1},
    }
    assert resolve(defaults, {"mml": 5, "seed": None}) == Settings(
        method="consensus", alpha=3, mml=5, relatedness=1
    )
    assert resolve(defaults, {"method": "select"}) == Settings(alpha=1, mml=4)


def test_a_repeated_sentence_shows_its_own_words():
    pieces = tuple(" A| dog|.| A| dog|.".split("|"))
    trace = SimpleNamespace(attention=torch.eye(6), margins=[0.0] * 6)
    written = Paragraph("A dog. A dog.", trace, pieces, (None,) * 6)
    parts = tuple(ScoredSentence(0, position, "A dog.") for position in (1, 0))
    caption = Caption("A dog. A dog.", Settings(), candidates=(written,), parts=parts)
    assert [word.attention.index(1) for word in caption.words] == [3, 4, 0, 1]
    assert [word["start"] for word in caption.record()["words"]] == [0, 2, 7, 9]
