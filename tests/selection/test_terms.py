"""Registered terms and selectors, through the engine. Distances and LS need no model here."""

import math

import pytest

import core
from core import ParacapError, ParacapWarning, Pipeline, register_selector, register_term
from core.selection import engine, raters
from core.selection.contest import Formula, award, conclude
from core.selection.terms import Rating, Term, add_term
from core.support.errors import SettingError
from tests.support import ball_photo, random_vectors

pytestmark = pytest.mark.filterwarnings("error::core.ParacapWarning")

CANDIDATES = [
    "A big brown dog runs across the wide park. Tall trees line a gravel path. It is sunny.",
    "A dog runs. A red ball lies in the grass, and a child waits. Clouds drift above.",
]


@pytest.fixture(autouse=True)
def without_models(monkeypatch, registries):
    monkeypatch.setattr(engine, "default_vectors", lambda device: random_vectors)
    monkeypatch.setattr(engine, "_engine", engine.cache(engine.SelectionEngine))
    monkeypatch.setattr(raters, "language_scores", lambda texts, *_: [0.9] * len(texts))
    monkeypatch.setattr(raters, "relatedness_scores", lambda texts, *_: [0.7] * len(texts))


def brevity(photo, sentences):
    return [1 / len(sentence.split()) for sentence in sentences]


def written(*paragraphs):
    core.register_source("fixed")(lambda photo, request: list(paragraphs))
    return Pipeline("fixed", "cpu")


@pytest.mark.parametrize("method", ["select", "consensus"])
def test_a_term_is_multiplied_in_and_explains_a_loss(method):
    register_term("brevity")(brevity)
    more = {"threshold": 0} if method == "select" else {}
    plain = core.select(CANDIDATES, method=method, **more)
    caption = core.select(CANDIDATES, method=method, terms={"brevity": 2}, **more)
    assert caption.text.startswith("A dog runs.")
    long, short = caption.selection.steps[0]
    assert long.score == pytest.approx(plain.selection.steps[0][0].score / 81)
    assert "“A dog runs.”" in long.verdict
    assert "(brevity 0.11 against 0.33)" in long.verdict
    assert short.brevity == 1 / 3
    assert all(s["brevity"] == 1 / len(s["text"].split()) for s in caption.record()["sentences"])
    assert all(s["brevity"] is None for s in plain.record()["sentences"])


def test_a_term_gets_the_photo_and_each_new_sentence_once_in_one_call():
    calls = []
    register_term("seen")(lambda photo, texts: calls.append((photo, texts)) or [1] * len(texts))
    for threshold, photo in [(0, None), (1, None), (0, ball_photo("red"))]:
        core.select(CANDIDATES * 2, photo, terms={"seen": 1}, threshold=threshold)
    assert [(photo and photo.mode, len(texts)) for photo, texts in calls] == [(None, 6), ("RGB", 6)]


def test_a_term_may_read_what_is_chosen():
    @register_term("count")
    def count(photo, sentences, chosen):
        return [len(chosen) + 1] * len(sentences)

    caption = core.select(CANDIDATES, terms={"count": 1})
    assert [sentence.count for sentence in caption.selection.chosen] == [1, 2, 3]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda photo, texts: [1], "gave 1 numbers for 6 sentences"),
        (lambda photo, texts: [-1] * 6, "must give 0 or more; it gave -1 for 'A big"),
        (lambda photo, texts: [math.nan] * 6, "it gave nan"),
        (lambda photo, texts: [1e200] * 6, "too large"),
        (lambda photo, texts: photo.size, r"odd failed \(AttributeError at test_terms.py, line"),
    ],
)
def test_a_term_that_goes_wrong_is_named(function, message):
    register_term("odd")(function)
    with pytest.raises(ParacapError, match=message):
        core.select(CANDIDATES, terms={"odd": 2})


@pytest.mark.parametrize("name", ["ls", "score", "two words"])
def test_a_term_cannot_take_a_name_that_is_in_use_or_unusable(name):
    with pytest.raises(SettingError, match=name):
        register_term(name)(brevity)


@pytest.mark.parametrize(
    ("terms", "message"),
    [({"nope": 1}, "unknown term 'nope'"), ({"rs": 1}, "relatedness"), ({"x": -1}, "0 to 10")],
)
def test_terms_that_cannot_be_weighed_are_refused(terms, message):
    with pytest.raises(SettingError, match=message):
        core.select(CANDIDATES, terms=terms)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ds": False}, "with DS off, the threshold of 2.25 is out of reach"),
        ({"terms": {"brevity": 1}}, "with the term brevity, the threshold"),
        ({"words": 62}, "words has no effect with the method select; it acts in consensus"),
        ({"method": "consensus", "threshold": 1}, "threshold has no effect"),
        ({"lp": False, "mml": 5}, "mml has no effect while lp is off"),
        ({"alpha": 1}, "has no effect with given candidates"),
    ],
)
def test_what_has_no_effect_or_is_out_of_reach_says_so(changes, message):
    register_term("brevity")(brevity)
    with pytest.warns(ParacapWarning, match=message):
        core.select(CANDIDATES, **changes)


def test_a_selector_has_its_own_defaults_and_reasons():
    @register_selector("short", settings=["words"], terms=["rs"], defaults={"words": 3})
    def short(pool, settings):
        chosen = [s for s in pool.sentences if len(s.words) <= settings.words]
        return chosen[::-1], {chosen[0]: "Short enough."}

    caption = core.select(CANDIDATES, method="short")
    assert caption.text == "Clouds drift above. A dog runs. It is sunny."
    assert [s.verdict for s in caption.sentences[1:3]] == ["Passed over by short.", "Short enough."]
    assert core.select(CANDIDATES, method="short", max_chars=35).text.endswith("runs.")
    register_selector("odd")(lambda pool, settings: ["A cat."])
    with pytest.raises(ParacapError, match=r"some of pool\.sentences"):
        core.select(CANDIDATES, method="odd")


def test_a_selector_can_cut_sentences_back_doubt_words_and_warn():
    def sure(texts, context):
        return [Rating(0.2, ("child",)) if "child" in text else 0.8 for text in texts]

    add_term(Term("sure", "Sure", "", rate=sure, needs_photo=True))

    @register_selector("careful", terms=["ls", "ds", "sure"])
    def careful(pool, settings):
        pool = pool.with_cuts([(4, "A red ball lies in the grass.")])
        ratings, distances = pool.ratings("sure"), pool.mover.distances([4, 6], [4])
        rows = {
            place: pool.row(place, ratings[place].value, sure=ratings[place], ds=float(ds))
            for place, [ds] in zip((4, 6), distances, strict=True)
        }
        return conclude([award(rows, 6, "Sure.", Formula((), {"sure": 1}))], [6], {}, ["careful"])

    with pytest.warns(ParacapWarning, match="careful"):
        caption = written(*CANDIDATES).caption(ball_photo("red"), method="careful")
    whole, cut = caption.record()["sentences"]
    assert (whole["doubtful"], cut["cut_from"], cut["ls"]) == (["child"], whole["text"], 0.9)
    assert cut["ds"] > whole["ds"] == 0
    assert caption.record()["warnings"] == ["careful"]
    assert [word.text for word in caption.words] == caption.text.split()
    with pytest.raises(SettingError, match="sure needs the photo"):
        core.select(CANDIDATES, method="careful")


@pytest.mark.parametrize("method", ["select", "consensus", "greedy"])
@pytest.mark.parametrize("limit", [60, 85, 125])
def test_whole_sentences_fit_with_prefix_and_suffix(method, limit):
    caption = written(*CANDIDATES).caption(
        ball_photo("red"), method=method, max_chars=limit, prefix="ohwx,", suffix=", film"
    )
    body = caption.text.removeprefix("ohwx, ").removesuffix(", film")
    assert limit - 45 < len(body) + 12 == len(caption.text) <= limit
    assert all(f"{part.strip()}." in " ".join(CANDIDATES) for part in body.split(".")[:-1])
    assert all(caption.text.startswith(word.text, word.start) for word in caption.words)
    assert [word.text for word in caption.words] == body.split()


@pytest.mark.parametrize("method", ["select", "consensus", "greedy"])
def test_where_no_sentence_fits_one_is_cut_and_that_is_said(method):
    pipeline = written("A red ball lies in the grass, and a child waits for it.")
    for limit, text in [(40, "A red ball lies in the grass."), (24, "A red ball lies.")]:
        with pytest.warns(ParacapWarning, match="cut short"):
            assert pipeline.caption(ball_photo("red"), method=method, max_chars=limit).text == text
    with pytest.raises(SettingError, match="no room"):
        pipeline.settings(max_chars=5, prefix="ohwx,")


@pytest.mark.parametrize("method", ["select", "consensus"])
def test_a_start_of_several_sentences_stays_whole(method):
    start = "A photo. It shows"
    pipeline = written(f"{start} a dog. Trees line a path.", f"{start} a cat. Clouds drift.")
    assert pipeline.caption(ball_photo("red"), method=method, start_with=start).text.startswith(
        start
    )


@pytest.mark.parametrize("method", ["select", "consensus"])
def test_given_candidates_lose_their_markdown_and_banned_sentences(method):
    marked = ["# Scene\n\nA **big** dog runs in a `park`. Tall *trees* line a gravel path."]
    assert core.select(marked, method=method).text.startswith("A big dog runs in a park.")
    caption = core.select(marked, method=method, ban=["DOG"])
    assert caption.text == "Tall trees line a gravel path."
    assert "banned word “DOG”" in caption.sentences[0].verdict
    with pytest.raises(ParacapError, match="banned"):
        core.select(marked, method=method, ban=["a"])
