import math

import pytest

from core.formats.text import sentences
from core.training.drawings import COLOURS, KINDS, draw


def test_a_seed_gives_one_drawing_and_seeds_differ():
    first, again, other = draw(3), draw(3), draw(3 + len(KINDS))
    assert first == again
    assert first.kind == other.kind and first.image != other.image


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_each_false_sentence_holds_its_wrong_words_and_has_a_true_correction(seed):
    drawing = draw(seed)
    assert 1 <= len(drawing.sentences) <= 3
    assert tuple(sentences(drawing.paragraph)) == drawing.sentences
    assert len(drawing.false) >= 3
    for false in drawing.false:
        assert false.wrong in false.sentence
        assert false.sentence not in drawing.sentences
        assert false.corrected in drawing.sentences


@pytest.mark.parametrize("turn", range(8))
def test_a_plain_picture_has_the_colour_that_is_named(turn):
    drawing = draw(list(KINDS).index("plain") + turn * len(KINDS))
    pixel = drawing.image.getpixel((5, 5))
    colour = min(COLOURS, key=lambda name: math.dist(COLOURS[name], pixel))
    assert colour in drawing.paragraph
    assert colour not in drawing.false[0].sentence
