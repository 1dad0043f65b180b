"""The rules of `checked`, as tables of sentences."""

import pytest
from hypothesis import given, strategies

from core.formats.text import is_word
from core.selection.claims import claims_of
from core.selection.clauses import cut_backs
from core.selection.consistency import conflict, flaw
from core.selection.references import in_reading_order, stranger

MAN = "A man in a blue shirt rides a brown horse on a beach."
JETS = "Two jets stand on a runway."
PLAYER = "A female tennis player swings a racket."
COW = "A cow with a white coat stands in a grassy field."


@pytest.mark.parametrize(
    ("text", "subject", "verb"),
    [
        (MAN, "man", "ride"),
        ("A man in white stands nearby.", "man", "stand"),
        ("A herd of black and white cows grazes.", "cow", "graze"),
        ("Power lines run overhead.", "line", "run"),
        ("Red bricks line the wall.", "brick", "line"),
        ("A pole and a street light stand nearby.", "pole", "stand"),
        ("A bus rumbles along a street.", "bus", "rumble"),
        ("Waves lap against the sand.", "wave", "lap"),
        ("The surfer is wearing a wetsuit.", "surfer", "wear"),
        ("She holds a racket.", "", "hold"),
        ("A bright blue sky above.", "sky", ""),
    ],
)
def test_subject_and_verb(text, subject, verb):
    assert (claims_of(text).topic, claims_of(text).verb) == (subject, verb)


@pytest.mark.parametrize(
    "marked",
    [
        "A dog lies on a bed| near a window.",
        "Three people walk along a pier| beside a bridge| with lights.",
        "The sign is white| with blue letters.",
        "The man wears glasses| and a red shirt.",
        "A long, dark bridge crosses a river| at night.",
        "Grass covers the ground|, and a dog with a collar runs in the distance.",
        "A man holds a bat| and a woman in red stands behind him.",
        "A man in a hat stands on grass.",
        "A tree is visible in the background.",
        "A giraffe stands with its head in a tree.",
        "A dog rests its head on a pillow.",
        "A cook puts a pizza in an oven.",
        "The counter has an orange wall behind it.",
        "The plate is mostly covered with rice.",
        "A cat sits between a lamp and a vase.",
        "The plate holds rice, beans and a fork.",
        "Two people walk down a road hand in hand.",
        'The sign reads "Stop here on red".',
    ],
)
def test_a_sentence_is_cut_back_only_where_it_stays_whole(marked):
    parts = marked.split("|")
    cuts = ["".join(parts[:count]) + "." for count in range(len(parts) - 1, 0, -1)]
    assert cut_backs("".join(parts)) == cuts


@pytest.mark.parametrize(
    ("said", "text", "reason"),
    [
        ([MAN], "A dog runs beside the black horse.", "another colour"),
        ([COW], "The cow is gray.", "another colour"),
        ([COW], "The cow is pale.", "colour again"),
        (["A goat stands by a wooden fence."], "Vines climb the metal fence.", "another material"),
        ([MAN], "Two horses graze nearby.", "another number"),
        ([JETS], "Three planes have red tails.", "another number"),
        ([MAN], "A gull flies over a horse.", "brings in “horse” again"),
        ([MAN], "The man wears a gray jacket.", "dresses the same person"),
        ([MAN], "The rider wears red.", "dresses the same person"),
        ([MAN, "The man wears a hat."], "A black helmet covers his head.", "dresses the same"),
        ([MAN], "The man sits near a fence.", "same kind of thing"),
        ([PLAYER], "A woman wears a white visor.", "may or may not"),
        ([MAN], "Green grass covers the ground.", "another ground"),
        ([COW], "Green grass covers the ground.", "the ground again"),
        ([MAN, "Trees fill the background."], "The background is dark.", "background again"),
        ([COW, "A barn stands behind it."], "A bucket lies beside it.", "would be unclear"),
        ([MAN], "The horse is on the beach.", "Said already"),
        (["A man rides a surfboard."], "The man has a surf board.", "Said already"),
        (["A man rides a surf board."], "The man has a surfboard.", "Said already"),
        (["A barn stands by tall trees."], "The trees tower behind the barn.", "Said already"),
        (["A black-and-white photo shows a bike."], "The scene is black and white.", "Said"),
        ([MAN, "The man has a beard.", "The man smiles."], "The man holds a whip.", "3 sentences"),
    ],
)
def test_what_restates_or_contradicts_is_barred(said, text, reason):
    assert reason in conflict(text, said)


@pytest.mark.parametrize(
    ("said", "text", "unknown"),
    [
        ([MAN], "The dog is wet.", "dog"),
        ([MAN], "The woman smiles.", "woman"),
        ([MAN], "The person smiles.", "person"),
        ([MAN], "The child smiles.", "child"),
        ([MAN], "A fence runs behind the horses.", "horses"),
        ([MAN], "Another boat sails past.", "boat"),
        ([MAN], "One horse has a saddle.", "horse"),
        ([MAN], "A black one grazes nearby.", "one"),
        ([JETS], "The plane has a red tail.", "plane"),
        ([JETS], "A tower stands behind it.", "it"),
        ([COW], "Trees stand behind them.", "them"),
        ([PLAYER], "The man wears a cap.", "man"),
        ([PLAYER], "Several people stand behind him.", "him"),
    ],
)
def test_what_was_never_named_is_a_stranger(said, text, unknown):
    assert stranger(text, said) == unknown


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ([MAN], "The man wears a straw hat."),
        ([MAN], "The rider has a gray beard."),
        ([MAN], "The animal has a white mane."),
        ([MAN], "A woman in a red jacket walks behind them."),
        ([MAN], "Another horse grazes in the distance."),
        ([MAN], "The sky is blue."),
        ([MAN], "A man in green walks beside him."),
        ([JETS], "The planes have red tails."),
        ([JETS], "The jet on the left has a red tail."),
        ([JETS], "One plane has an open door."),
        ([PLAYER], "The woman wears a white visor."),
        ([PLAYER], "A ball flies over the net."),
        ([COW], "The grass is dry and brown."),
        ([COW], "Several tall towers lie behind the cow."),
        ([COW], "A barn stands behind it."),
        (["A batter in a red jersey swings."], "A catcher in a blue jersey crouches behind him."),
    ],
)
def test_what_a_person_would_add_is_let_through(said, text):
    assert (flaw(text), conflict(text, said), stranger(text, said)) == ("", "", "")


@pytest.mark.parametrize(
    "text",
    [
        "A white bus is near the bus.",
        "He wears a green shirt and a gray shirt.",
        "Tile tiles cover the floor.",
        "The photo is a little blurry.",
    ],
)
def test_some_sentences_fit_no_paragraph(text):
    assert flaw(text)


def test_the_order_goes_from_the_subject_to_the_sky():
    paragraph = [
        MAN,
        "The man wears a straw hat.",
        "A dog runs beside the horse.",
        "The dog has a red collar.",
        "Hills rise in the distance.",
        "The sky is blue.",
    ]
    mixed = [MAN, *paragraph[:0:-1]]
    assert [mixed[place] for place in in_reading_order(mixed)] == paragraph


def test_a_fixture_is_brought_in_before_it_is_taken_as_known():
    texts = [MAN, "A shadow falls across the building.", "A brick building is in the background."]
    assert in_reading_order(texts) == [0, 2, 1]


WORDS = """a the two one another and , of in with is are has while 's man dogs red light stands line
wearing it them he " ( covered between"""
SENTENCES = strategies.lists(strategies.sampled_from(WORDS.split()), min_size=1, max_size=9)


@given(strategies.lists(SENTENCES.map(" ".join).filter(is_word), min_size=1, max_size=4))
def test_any_words_get_an_answer(texts):
    *said, text = texts
    assert all(isinstance(r, str) for r in (flaw(text), conflict(text, said), stranger(text, said)))
    assert all(text.startswith(cut[:-1]) for cut in cut_backs(text))
    assert sorted(in_reading_order(texts)) == list(range(len(texts)))
