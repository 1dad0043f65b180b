import re
from itertools import product

import pytest
import torch

from core.decoding.ban import Ban, holds_banned, without_banned

PIECES = [p.encode() for p in [" cat", " Cat", "CAT", " c", "a", "At", "t.", " cats", "-cat", " "]]
PIECES += [b" in", b" the", b" caf", b"\xc3", b"\xa9", b"\x89", b" do", b" n't"]


def decode(tokens):
    return b"".join(PIECES[token] for token in tokens).decode(errors="replace")


@pytest.mark.parametrize(
    ("word", "pattern"),
    [("cat", "cat"), ("In the", "in +the"), ("café", "café"), ("don’t", "do +n't")],
)
def test_exactly_the_tokens_that_would_write_the_word_are_refused(word, pattern):
    def holds(tokens):
        return bool(re.search(rf"(?i)\b{pattern}\b", decode(tokens).replace("\ufffd", "")))

    ban = Ban([word], [decode([token]) for token in range(len(PIECES))], decode)
    histories = [h for h in product(range(len(PIECES)), repeat=2) if not holds(h)]
    refused = ban(torch.zeros(len(histories), len(PIECES)), torch.tensor(histories)).isinf()
    assert refused.any()
    for history, row in zip(histories, refused.tolist(), strict=True):
        assert row == [holds([*history, t]) for t in range(len(PIECES))], decode(history)


def test_finished_text_loses_the_sentences_with_a_banned_word():
    text = "A CAT's toy. Cats scatter. The cat-flap is shut."
    assert without_banned(text, ["cat"]) == "Cats scatter."
    assert holds_banned("一只猫在睡觉", ["猫"]) and holds_banned("In C++.", ["c++"])
