from dataclasses import replace

import pytest
import torch

from core.kernels.devices import cpu_has_bfloat16
from core.kernels.linear import halved
from core.models import updown
from core.models.collocations import Collocations
from core.models.features import Features
from core.models.vlm import Vlm, VlmConfig
from core.support.errors import ParacapError
from tests.support import CPU, random_features, tiny_updown

SEQUENCES = [[3, 4, 0], [5, 2, 6, 7, 3, 0], [0], [4, 4, 4, 0]]


def stepped(model, features, sequence):
    with torch.no_grad():
        state = model.start([features])
        return torch.cat(
            [model.step(state, torch.tensor([t]))[0] for t in (model.first, *sequence[:-1])]
        )


@pytest.mark.parametrize("options", [{}, {"tied": True, "centre": True, "paced": True}])
def test_updown_scores_a_ragged_batch_as_it_steps_each_item(options):
    model, features = tiny_updown(**options), random_features(4)
    if model.config.paced:
        model.pace.data.normal_(std=0.01)
    model.half().float()  # as from a checkpoint, so that freezing must lose nothing
    scores = model.score(features, SEQUENCES)
    for _ in range(2):
        torch.testing.assert_close(
            scores,
            torch.cat([stepped(model, *pair) for pair in zip(features, SEQUENCES, strict=True)]),
        )
        model.freeze()
    assert scores[:, 1].isneginf().all()


def test_updown_steps_as_it_scores_when_attention_saturates():
    model, features = tiny_updown(), random_features(1)
    with torch.no_grad():
        model.key.bias[:2], model.query.bias[:2] = torch.tensor([[90, -90], [-60, 60]])
    torch.testing.assert_close(
        stepped(model, features[0], SEQUENCES[1]), model.score(features, SEQUENCES[1:2])
    )


def gradients(model):
    model.zero_grad()
    model.score(random_features(4), SEQUENCES)[:, 2:].float().sin().sum().backward()
    return {name: weight.grad.clone() for name, weight in model.named_parameters()}


def test_deferred_weight_gradients_equal_plain_autograd(monkeypatch):
    def plain(weight, offsets, sizes):
        steps = iter(offsets.split(sizes))
        return lambda x: x @ weight.T + next(steps)

    model = tiny_updown()
    fast = gradients(model)
    monkeypatch.setattr(updown, "Recurrent", plain)
    torch.testing.assert_close(fast, gradients(model), atol=1e-4, rtol=1e-4)


def test_updown_trains_under_mixed_precision():
    model = tiny_updown(centre=True)
    exact = gradients(model)["language_gates.weight"]
    model.zero_grad()
    with torch.autocast("cpu", torch.bfloat16):
        scores = model.score(random_features(4), SEQUENCES)
    scores[:, 2:].float().sin().sum().backward()
    assert (
        torch.cosine_similarity(model.language_gates.weight.grad.flatten(), exact.flatten(), 0)
        > 0.99
    )


def test_a_rounded_updown_writes_close_to_its_scores_and_shares_no_search():
    model, features = tiny_updown(rounded=True).half().float(), random_features(1)
    exact = model.score(features, SEQUENCES[1:2])
    found = stepped(model.freeze(), features[0], SEQUENCES[1])
    torch.testing.assert_close(found, exact, atol=0.05, rtol=0.02)
    assert torch.allclose(found, exact, atol=1e-5) != cpu_has_bfloat16(CPU)
    assert model.trains_in_bfloat16 == cpu_has_bfloat16(CPU) and not model.is_batch_invariant
    assert not tiny_updown().trains_in_bfloat16


def test_collocations_lower_a_word_that_never_followed_one_of_its_sentence():
    known, even = Collocations(6, stops=[0]), torch.zeros(1, 6)
    known.learn([[1, 2, 3, 0, 4, 5, 0], [1, 2, 3, 0], [2, 5, 0], [2, 5, 0], [1, 4]])
    costs = known.after(known.after(None, torch.tensor([1])), torch.tensor([2]))
    [stop, *_, often, once_and_never, never] = known.applied(even, costs).softmax(1)[0].tolist()
    assert often > 100 * never > 100 * once_and_never
    assert stop == pytest.approx(1 / 6)
    assert torch.equal(known.applied(even, known.after(costs, torch.tensor([0]))), even)


def test_another_encoders_features_are_refused():
    with pytest.raises(ParacapError, match="reads features of test, not of other"):
        tiny_updown().start([replace(random_features(1)[0], encoder="other")])


def test_the_fast_vlm_decoder_gives_transformers_scores(tiny_vlm):
    torch.manual_seed(0)
    model = Vlm(VlmConfig(tiny_vlm)).eval()
    for weight in model.own_weights().values():
        weight.normal_(std=0.2)
    photos = [
        Features.of(model.encoder, tokens.mean(0), tokens) for tokens in torch.randn(2, 64, 16)
    ]
    sequences = [[*model.tokenize(text), model.end] for text in ("A dog runs. " * 20, "Un café.")]
    expected = torch.cat([stepped(model, *pair) for pair in zip(photos, sequences, strict=True)])
    torch.testing.assert_close(model.score(photos, sequences), expected, atol=1e-3, rtol=1e-3)
    assert model.text(sequences[1]) == " Un café."
    assert {name for name, weight in model.named_parameters() if weight.requires_grad} == set(
        model.own_weights()
    )
    expected = model.half().float().score(photos, sequences)  # as from a checkpoint
    model.freeze()
    frozen = torch.cat([stepped(model, *pair) for pair in zip(photos, sequences, strict=True)])
    torch.testing.assert_close(frozen, expected, atol=1e-3, rtol=1e-3)


def test_a_weight_that_half_precision_would_round_stays_whole():
    weight, x = torch.full((4, 8), 1 + 2**-14), torch.eye(8)
    assert torch.equal(halved(weight)(x), weight.T)
