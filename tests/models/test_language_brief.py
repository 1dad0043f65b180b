"""`unsound_sentences.txt` is model-written, apart from the training; never tune on it."""

from pathlib import Path

import pytest

from core.formats.text import sentences
from core.models.catalogue import SHIPPED
from core.models.checkpoint import load_model
from core.models.language import LanguageDiscriminator
from core.training.language import read_texts
from tests.support import CPU


@pytest.fixture(scope="module")
def rate():
    return load_model("language-brief", LanguageDiscriminator, CPU).rate


def test_it_accepts_unseen_brief_sentences(rate):
    held = read_texts(SHIPPED / "labels" / "paragraphs.jsonl").split("val")
    scores = rate([sentence for item in held for sentence in sentences(item.paragraphs[0])])
    assert sum(score < 0.5 for score in scores) < 0.03 * len(scores)


def test_it_rejects_nonsense_and_slips(rate):
    lines = Path(__file__).with_name("unsound_sentences.txt").read_text("utf-8").splitlines()
    assert sum(score >= 0.5 for score in rate(lines)) < 0.1 * len(lines)


def test_it_accepts_quotes_digits_and_plain_captions(rate):
    sound = [
        'The sign reads "Jura Street".',
        "The bus has the number 42 on its front.",
        "There is a dog on the sofa.",
        "He is wearing a blue shirt.",
    ]
    assert min(rate(sound)) > 0.5 > max(rate(["Qwop frell snib.", "The door is made."]))
