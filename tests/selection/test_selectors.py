import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.selection.consensus import consensus
from core.selection.paper import length_penalty, select
from core.settings import Settings
from core.support.errors import ParacapError
from tests.support import figure_5_candidates, needs_shared, pool_of


def on_a_line(words):
    """The word "3" lies at 3, so distances can be worked out by hand."""
    return {word: np.array([float(word)], np.float32) for word in words}


WORKED = [
    [("1 1 1", 0.8), ("2 2 2 2", 0.9), ("3 3 3", 0.5)],
    [("0 0 0", 0.9), ("4 4", 0.5), ("9", 1.0)],
]


def texts(selection):
    return [sentence.text for sentence in selection.chosen]


def test_equations_5_to_8_on_a_worked_case():
    result = select(pool_of(WORKED, on_a_line), Settings(threshold=0))
    assert texts(result) == ["0 0 0", "4 4", "9"]
    assert {s.text: (s.ds, s.lp, s.score) for s in result.sentences} == {
        "1 1 1": (None, None, 0.8),
        "0 0 0": (None, None, 0.9),
        "2 2 2 2": (2, 1, pytest.approx(2.9)),  # the median length is 3
        "4 4": (4, pytest.approx(2 / 3), pytest.approx(4.5 * 2 / 3)),
        "3 3 3": (2, 1, 2.5),  # the mean of 3 and 1; MML 3 beats the median of 2
        "9": (7, pytest.approx(1 / 3), pytest.approx(8 / 3)),
    }
    assert "adds less that is new (DS 2.00 against 4.00)" in result.sentences[1].verdict


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"threshold": 3.1}, ["0 0 0", "3 3 3"]),  # a position adds nothing, and selection goes on
        ({"threshold": 100}, ["0 0 0"]),
        ({"ds": False}, ["0 0 0", "2 2 2 2", "3 3 3"]),
        ({"ls": False}, ["1 1 1", "4 4", "9"]),
        ({"lp": False, "mml": 50}, ["0 0 0", "4 4", "9"]),
        ({"mml": 4}, ["0 0 0", "2 2 2 2", "9"]),
        ({"ds_mode": "min", "threshold": 2.2}, ["0 0 0", "4 4"]),
        ({"pool": "all", "lp": False}, ["0 0 0", "9", "2 2 2 2"]),
    ],
)
def test_each_setting_changes_the_worked_case(changes, expected):
    assert (
        texts(select(pool_of(WORKED, on_a_line), Settings(threshold=0).updated(changes)))
        == expected
    )


@pytest.mark.parametrize(("length", "middle", "expected"), [(2, 2, 2 / 3), (4, 8, 0.5), (9, 8, 1)])
def test_length_penalty(length, middle, expected):
    assert length_penalty(length, middle, 3) == expected


SENTENCE = st.tuples(
    st.lists(
        st.sampled_from(["dog", "cat", "he", "it", "man", "is", "red"]), min_size=1, max_size=5
    ).map(" ".join),
    st.floats(0, 1),
)
CANDIDATES = st.lists(st.lists(SENTENCE, min_size=1, max_size=4), min_size=1, max_size=4)


@given(
    CANDIDATES,
    st.sampled_from([select, consensus]),
    st.sampled_from(["position", "all"]),
    st.floats(0, 6),
)
def test_every_sentence_is_listed_once_with_a_reason(candidates, selector, kind, threshold):
    pool = pool_of(candidates, rs=lambda text: 1 / len(text))
    result = selector(pool, Settings(pool=kind, threshold=threshold, words=9, relatedness=1))
    assert [(s.candidate, s.position) for s in result.sentences] == [
        (s.candidate, s.position) for s in pool.sentences
    ]
    assert all(s.verdict and np.isfinite(s.score) for s in result.sentences)
    assert {s for s in result.sentences if s.selected} == set(result.chosen)
    assert result.chosen[0].position == 0


@given(CANDIDATES)
def test_lazy_relatedness_picks_the_true_winner(candidates):
    def fit(text):
        return (len(text) % 7 + 1) / 8

    for step in select(pool_of(candidates, rs=fit), Settings(threshold=0, relatedness=2)).steps:
        full = {s: (s.ls + (s.ds or 0)) * (s.lp or 1) * fit(s.text) ** 2 for s in step}
        assert full[next(s for s in step if s.selected)] == pytest.approx(max(full.values()))


def test_relatedness_is_not_asked_about_a_sentence_that_cannot_win():
    asked = []
    select(
        pool_of([[("good", 0.9)], [("poor", 0.2)]], rs=lambda text: asked.append(text) or 0.8),
        Settings(relatedness=1),
    )
    assert asked == ["good"]


SAMPLES = [
    [
        ("A man rides a horse.", 0.9),
        ("He wears a hat.", 0.9),
        ("Grass grass grows.", 0.1),
        ("The sky is blue.", 0.9),
    ],
    [
        ("A man rides a horse.", 0.9),
        ("The sky is blue.", 0.9),
        ("Grass grass grows.", 0.1),
        ("He wears a hat.", 0.9),
    ],
    [
        ("A woman sits.", 0.9),
        ("She holds a kite.", 0.9),
        ("The sky is very blue.", 0.9),
        ("A dragon flies by.", 0.9),
    ],
    [("A girl stands.", 0.9), ("She holds a kite.", 0.9), ("Trees line the road.", 0.9)],
    [("A man waits.", 0.9), ("Trees line the road.", 0.9)],
]


def test_consensus_keeps_what_is_agreed_sound_new_and_introduced():
    result = consensus(pool_of(SAMPLES), Settings(words=17))
    assert texts(result)[:2] == ["A man rides a horse.", "He wears a hat."]
    assert set(texts(result)[2:]) == {"The sky is blue.", "Trees line the road."}
    verdicts = {s.text: s.verdict for s in result.sentences if not s.selected}
    assert "broken" in verdicts["Grass grass grows."]
    assert "Said already" in verdicts["The sky is very blue."]
    assert "does not name" in verdicts["She holds a kite."]


def test_consensus_drops_an_agreed_sentence_that_the_photo_denies():
    result = consensus(
        pool_of(SAMPLES, rs=lambda text: 0.001 if "sky" in text else 0.9),
        Settings(words=13, relatedness=1),
    )
    assert texts(result) == ["A man rides a horse.", "He wears a hat.", "Trees line the road."]


def test_it_follows_what_it_stands_for():
    sample = [
        ("A truck is parked.", 1),
        ("The tall fence is near.", 1),
        ("It has flaking paint.", 1),
        ("Clouds drift.", 1),
    ]
    other = [sample[0], sample[3], ("Birds sing.", 1), sample[1], sample[2]]
    chosen = texts(consensus(pool_of([sample, other]), Settings(words=15)))
    assert chosen[chosen.index("It has flaking paint.") - 1] == "The tall fence is near."


@pytest.mark.parametrize("method", ["select", "consensus"])
@pytest.mark.parametrize(
    "candidates", [["A dog runs"], ["A dog runs."] * 5, ["...", "a dog runs ."]]
)
def test_degenerate_candidates(candidates, method):
    assert core.select(candidates, method=method).text == "A dog runs."


@pytest.mark.parametrize(
    ("candidates", "cause"),
    [
        ([], "no sentence"),
        (["?!"], "no sentence"),
        (["A dog."] * 101, "limit of 100"),
        (["dog " * 401], "limit of 400 words"),
    ],
)
def test_unusable_candidates_are_refused(candidates, cause):
    with pytest.raises(ParacapError, match=cause):
        core.select(candidates)


@needs_shared
def test_the_default_vectors_give_the_papers_thresholds_their_meaning():
    kept = {
        t: len(core.select(figure_5_candidates(), threshold=t).selection.chosen)
        for t in (0, 2.25, 4)
    }
    assert kept[0] >= 12
    assert kept[2.25] >= 0.75 * kept[0]
    assert kept[4] <= 0.25 * kept[0]


def test_consensus_names_the_winner_and_only_the_terms_of_its_score():
    samples = [[("A man rides a horse.", 1)], [("A man rides a camel.", 0.6)], [("A horse.", 1)]]
    result = consensus(pool_of(samples), Settings(words=5))
    won, lost, _ = result.steps[0]
    assert lost.verdict == (
        "Lost to “A man rides a horse.” from paragraph 1, "
        f"with a score of {lost.score:.2f} against {won.score:.2f}: the other samples back it "
        f"less (Agreement {lost.agreement:.2f} against {won.agreement:.2f})."
    )
    for row in consensus(pool_of(SAMPLES), Settings(words=9)).sentences:
        assert not row.verdict.startswith("No room") or row.position or "lost to “" in row.verdict


@given(CANDIDATES)
def test_no_loss_in_consensus_is_put_down_to_ls_or_ds(candidates):
    for step in consensus(pool_of(candidates), Settings()).steps:
        assert not any("(LS" in row.verdict or "(DS" in row.verdict for row in step)
