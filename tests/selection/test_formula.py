"""The formula that a selection reports is the one that gave its scores."""

import pytest

from core.datasets.subjects import PhotoSubject
from core.formats.photos import load_photo
from core.selection.engine import load_engine
from core.selection.terms import TERMS
from core.settings import resolve
from tests.support import CPU, ball_photo, paragraph_of

CANDIDATES = [
    paragraph_of("red"),
    paragraph_of("blue"),
    "A red ball lies there. It casts no shadow.",
]


@pytest.mark.parametrize(
    ("settings", "opening", "later", "threshold"),
    [
        ({"threshold": 1}, "LS", "(LS + DS) · LP", 1),
        ({"ls": False, "lp": False, "threshold": 0}, "the same for all", "DS", 0),
        ({"method": "consensus"}, "Agreement · LP", "Agreement · LP", None),
        (
            {"terms": {"truth": 0.5}, "threshold": 0},
            "LS · Truth^0.5",
            "(LS + DS) · LP · Truth^0.5",
            0,
        ),
        ({"method": "checked", "threshold": 0}, "LS · LP · Truth^2", "(LS + DS) · LP · Truth^2", 0),
    ],
)
def test_a_step_names_the_terms_of_its_scores(toy_check, settings, opening, later, threshold):
    chosen = resolve({}, settings)
    subject = PhotoSubject.of(load_photo(ball_photo("red")), CPU)
    selection = load_engine(CPU).choose(CANDIDATES, chosen, subject)
    assert [selection.formula.written(step) for step in selection.steps[:2]] == [opening, later]
    assert selection.threshold == threshold
    for row in selection.steps[1]:
        values = {TERMS[term].label: value for term, value in row.terms.items()}
        assert eval(later.replace("·", "*").replace("^", "**"), values) == pytest.approx(row.score)
