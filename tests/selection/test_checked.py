"""The method `checked`, with given truths and no model."""

import numpy as np
import pytest

from core.selection.checked import checked
from core.selection.terms import Rating, Term, add_term
from core.settings import resolve
from tests.support import pool_of

MAN = "A man rides a horse on a beach."
REST = ["The man wears a red shirt.", "Two gulls fly over some rocks.", "The sky is pale blue."]


def apart(words):
    """Vectors that put every two different words 2 apart."""
    places = [sum(word.encode()) * len(word) % 512 for word in words]
    return {
        word: np.eye(512, dtype=np.float32)[at] * 2**0.5
        for word, at in zip(words, places, strict=True)
    }


def choose(*candidates, truth=None, **settings):
    """`truth` gives that of the sentences which hold a word; the others have 0.95."""

    def believed(text):
        return min((value for word, value in (truth or {}).items() if word in text), default=0.95)

    lines = [[(text, 1.0) for text in candidate] for candidate in candidates]
    pool = pool_of(
        lines, apart, truth=believed, ls=lambda text: 1.0, brevity=lambda text: 9 / len(text)
    )
    given = {"method": "checked", "threshold": 0.8, "words": 50, "min_distance": 0.2} | settings
    return checked(pool, resolve({}, given))


def texts(selection):
    return [row.text for row in selection.chosen]


def verdict(selection, text):
    return next(row.verdict for row in selection.sentences if row.text == text)


def test_it_opens_with_the_main_subject_however_true_an_aside_is():
    aside = "A small cloud hangs over a hill."
    openings = [[MAN], ["A rider sits on a brown horse."], ["A person rides a pale horse."]] * 2
    selection = choose([aside], *openings, truth={"horse": 0.7})
    assert "horse" in texts(selection)[0]
    assert verdict(selection, aside).startswith("Not the main subject")


def test_it_cuts_back_to_the_credible_clause():
    whole = "The man wears a red shirt and a green hat."
    selection = choose([MAN, whole], truth={"hat": 0.2})
    assert texts(selection) == [MAN, "The man wears a red shirt."]
    assert selection.chosen[1].cut_from == whole
    assert verdict(selection, whole).startswith("Another version of it was chosen")
    assert texts(choose([MAN, whole])) == [MAN, whole]


def test_it_stops_when_nothing_credible_and_new_is_left():
    selection = choose(
        [MAN, *REST], [MAN, "The man rides the horse."], truth={"gulls": 0.3, "sky": 0.3}
    )
    assert texts(selection) == [MAN, REST[0]] and not selection.warnings
    assert "under the threshold of 0.8; its truth is 0.30" in verdict(selection, REST[1])


def test_the_threshold_is_a_dial():
    truth = {"gulls": 0.7, "sky": 0.5}
    found = [texts(choose([MAN, *REST], truth=truth, threshold=t)) for t in (5, 1.6, 0.9, 0.1)]
    assert found == [[MAN, *REST][:count] for count in (1, 2, 3, 4)]


def test_mml_favours_the_longer_sentence():
    later = "The man wears a red shirt with a white collar."
    found = [
        choose([MAN, later], truth={"collar": 0.85}, mml=mml, threshold=0.1) for mml in (0, 30)
    ]
    assert found[0].chosen[0].lp == 1 and found[1].chosen[0].lp == pytest.approx(8 / 30)
    pair = [MAN, REST[0], "Gulls fly.", "Waves break."], [MAN, later]
    short, long = (choose(*pair, truth={"collar": 0.8}, mml=mml) for mml in (3, 10))
    assert REST[0] in texts(short) and later in texts(long)


@pytest.mark.parametrize(("words", "count"), [(8, 1), (14, 2), (18, 2), (20, 3), (40, 4)])
def test_words_is_an_upper_limit(words, count):
    selection = choose([MAN, *REST], words=words)
    assert len(selection.text.split()) <= words and len(selection.chosen) == count


def test_a_paragraph_is_no_list_of_trifles():
    things = ["Gulls fly high.", "Waves break softly.", "Dogs dig holes.", "Kites drift overhead."]
    candidate = [MAN, *things, "Flags flap wildly.", "Children build castles."]
    assert [len(choose(candidate, words=words).chosen) for words in (50, 70)] == [5, 7]


def test_doubt_and_an_opening_that_does_not_fit_are_warned_of():
    selection = choose([MAN, REST[0]], truth={"man": 0.3}, threshold=0)
    assert texts(selection) == [MAN, REST[0]]
    assert selection.warnings[0].startswith("even the opening is doubtful (truth 0.30)")
    assert REST[0] in selection.warnings[1]
    assert choose([MAN], words=3).warnings == ("no opening fits in 3 words; the shortest has 5",)


def test_a_sentence_waits_for_what_it_points_back_to():
    dog, collar, he = (
        "A dog runs along the shore.",
        "The dog wears a blue collar.",
        "He waves a flag.",
    )
    candidates = (
        ["A woman rides a horse.", collar, he],
        ["A woman rides a horse.", "Gulls fly.", dog],
    )
    selection = choose(*candidates, truth={"runs": 0.8})
    assert texts(selection).index(collar) == texts(selection).index(dog) + 1 and he not in texts(
        selection
    )
    assert "takes “dog” as known" in verdict(choose(*candidates, truth={"runs": 0.1}), collar)


def test_steering_holds():
    assert texts(choose([MAN, *REST], ban=["shirt"])) == [MAN, *REST[1:]]
    assert texts(choose([MAN, *REST], ban=["beach"]))[0] == "A man rides a horse."
    assert 45 < len(choose([MAN, *REST], max_chars=65).text) <= 65
    doubted = {"truth": {"beach": 0.2}}
    assert texts(choose([MAN], **doubted)) == ["A man rides a horse."]
    assert texts(choose([MAN], start_with="A man rides a horse on", **doubted)) == [MAN]


def test_a_users_term_has_a_say(registries):
    add_term(Term("brevity", "Brevity", "", rate=lambda texts, context: [Rating(1)] * len(texts)))
    [row] = choose([MAN], terms={"brevity": 2}).chosen
    assert (row.text, row.brevity) == ("A man rides a horse.", 9 / 20)
    assert choose([MAN], truth={"beach": 0.9}).chosen[0].text == MAN
    assert choose([MAN], truth={"beach": 0.9}, terms={"truth": 10}).chosen[0].text != MAN


def test_every_sentence_has_its_truth_and_every_loser_a_reason():
    candidates = [MAN, *REST], ["A man sits on a horse.", "She smiles.", REST[0], "A man waves."]
    selection = choose(*candidates, truth={"gulls": 0.2})
    assert {text for one in candidates for text in one} <= {row.text for row in selection.sentences}
    assert all(row.verdict and row.truth for row in selection.sentences)
    assert [row.text for row in selection.sentences if row.selected] == texts(selection)
    assert f"“{MAN}”" in verdict(selection, candidates[1][0])
