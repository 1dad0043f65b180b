import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.decoding.choosers import Beams, Greedy, Sampler
from core.decoding.paragraph import Paragraph
from core.decoding.penalty import penalise, penalise_sequences
from core.decoding.search import Filters, search
from tests.support import Bigram, random_features, tiny_updown

# After a comes b, and after b most likely a again; c ends the paragraph.
LOOP = [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0.8, 0, 0.2], [1, 0, 0, 0]]


def naive_counts(history):
    trigrams = Counter(zip(history, history[1:], history[2:], strict=False))
    return [float(trigrams[(*history[-2:], word)]) for word in range(4)]


@given(
    st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=30), min_size=1, max_size=3),
    st.floats(0, 10),
)
def test_the_penalty_equals_a_naive_count(sequences, alpha):
    prefixes = [sequence[:length] for sequence in sequences for length in range(len(sequence))]
    expected = -alpha * torch.tensor([naive_counts(prefix) for prefix in prefixes])
    zeros = torch.zeros(1, 4)
    stepwise = [
        penalise(zeros, torch.tensor([prefix], dtype=torch.long), alpha) for prefix in prefixes
    ]
    torch.testing.assert_close(torch.cat(stepwise), expected)
    torch.testing.assert_close(
        penalise_sequences(torch.zeros(len(prefixes), 4), sequences, alpha), expected
    )
    assert not zeros.any()


@pytest.mark.parametrize(
    ("alpha", "text"), [(0, " a b a b a b a b a b"), (1, " a b a b a b c"), (2, " a b a b c")]
)
def test_the_penalty_breaks_a_loop_once_it_outweighs_the_lead(alpha, text):
    model = Bigram(LOOP)  # a leads c by ln 4 = 1.39
    [written] = search(model, [None], Greedy(), Filters(alpha, max_tokens=10))
    assert model.text(written.tokens) == text


def test_search_reports_the_displaced_word():
    model = Bigram(LOOP)
    [written] = search(model, [None], Greedy(), Filters(2), trace=True)
    words = Paragraph.of(model, written).words
    assert [word.displaced for word in words] == [None, None, None, None, "a"]
    assert words[-1].margin == pytest.approx(math.log(4))


def test_alpha_zero_is_plain_search():
    model, features = tiny_updown(), random_features(1)
    state, plain = model.start(features), [0]
    with torch.no_grad():
        while len(plain) <= 30:
            scores = model.step(state, torch.tensor(plain[-1:]))[0]
            plain.append(1 + int(scores[0, 1:].argmax()))
    assert list(search(model, features, Greedy(), Filters(0, 1, 30, 30))[0].tokens) == plain[1:]


@pytest.mark.parametrize(
    "chooser",
    [
        lambda count: Greedy(),
        lambda count: Beams(3, 0),
        lambda count: Sampler([(7, i) for i in count], 25, 0.9),
    ],
)
def test_a_batch_equals_its_items_alone(chooser):
    model, features, filters = tiny_updown(), random_features(7), Filters(2, 1, 2, 25)
    together = search(model, features, chooser(range(7)), filters, trace=True)
    for index, own in enumerate(together):
        [alone] = search(model, features[index : index + 1], chooser([index]), filters, trace=True)
        assert own.tokens == alone.tokens
        torch.testing.assert_close(own.attention[:, : alone.attention.shape[1]], alone.attention)
        torch.testing.assert_close(own.attention.sum(1), torch.ones(len(own.tokens)))


def test_copies_with_their_own_filters_equal_their_own_searches():
    model, features = tiny_updown(), random_features(2)
    rows = [(0, 1, None), (3, 1, None), (3, 0.3, (7, 0)), (0, 2, (7, 1))]
    filters = [Filters(alpha, temperature, 12, 40) for alpha, temperature, _ in rows]
    seeds = [seed for *_, seed in rows]
    together = search(model, features, Sampler(seeds * 2, 40), filters, copies=4, trace=True)
    alone = [
        search(model, [photo], Sampler([seed], 40) if seed else Greedy(), own, trace=True)[0]
        for photo in features
        for seed, own in zip(seeds, filters, strict=True)
    ]
    assert [(h.tokens, h.displaced) for h in together] == [(h.tokens, h.displaced) for h in alone]
    assert len({h.tokens for h in alone[:4]}) == 4


def test_beam_search_finds_what_greedy_misses():
    model = Bigram([[0, 0.6, 0.4, 0], [0.4, 0, 0.3, 0.3], [1, 0, 0, 0], [1, 0, 0, 0]])
    assert search(model, [None], Greedy(), Filters())[0].tokens == (1, 0)
    assert search(model, [None], Beams(1, 0), Filters())[0].tokens == (1, 0)
    [best] = search(model, [None], Beams(2, 0), Filters())
    assert (best.tokens, best.log_prob) == ((2, 0), pytest.approx(math.log(0.4)))


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0, 0.5, 0.3, 0.2]),
        (0.5, 1, [0, 25 / 38, 9 / 38, 4 / 38]),
        (1, 0.7, [0, 5 / 8, 3 / 8, 0]),
    ],
)
def test_sampling_follows_the_filtered_distribution(temperature, top_p, expected):
    sampler = Sampler([(0, index) for index in range(3000)], 1, top_p)
    drawn = search(
        Bigram([[0, 0.5, 0.3, 0.2]]), [None], sampler, Filters(0, temperature, 0, 1), copies=3000
    )
    counts = Counter(hypothesis.tokens[0] for hypothesis in drawn)
    assert [counts[token] / 3000 for token in range(4)] == pytest.approx(expected, abs=0.03)
    assert counts[0] == 0
