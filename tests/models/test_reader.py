"""The fast passes against plain transformers, on a tiny model."""

import pytest
import torch
from torch.nn.functional import rms_norm

from core.models import hub
from core.models.features import Features
from core.models.processors import chat_text, load_processor
from core.models.reader import MAX_TOKENS, Reader
from core.models.tower import RoundedTower
from core.models.truth import QUESTION, doubtful_words
from core.models.vlm import Vlm, VlmConfig
from tests.support import CPU, ball_photo

LAYERS = (1, 2)
SENTENCES = [
    "A red ball lies on the floor.",
    "A red ball lies on the floor near a wall.",
    'The sign reads "Café 7".',
    "A red ball lies on the floor.",
]


@pytest.fixture(scope="module")
def plain(tiny_vlm):
    model = hub.load_model("AutoModelForImageTextToText", tiny_vlm, CPU)
    model.set_attn_implementation("eager")  # the only one that gives its weights
    return model.requires_grad_(False)


@pytest.fixture(scope="module")
def photo(tiny_vlm):
    regions = torch.randn(64, 16, generator=torch.Generator().manual_seed(0))
    return Features.of(f"vlm-rounded:{tiny_vlm}", regions.mean(0), regions)


@pytest.fixture
def reader(tiny_vlm, tolerance):
    return Reader(tiny_vlm, QUESTION, LAYERS, CPU)


def states_of(reading, sentence):
    path = reading.paths[sentence]
    return reading.states[path[path >= 0]].float()


def assert_near(found, expected, tolerance):
    """Rounding may move one number far, but not their mean."""
    errors = (found.float() - expected).abs() / expected.abs().mean()
    assert errors.mean() < tolerance / 3 and errors.max() < tolerance * 5


def test_the_tree_reads_each_sentence_as_transformers_does_alone(
    reader, plain, photo, tiny_vlm, tolerance
):
    reading, processor = reader.read(photo, SENTENCES), load_processor(tiny_vlm)
    language, encode = plain.model.text_model, processor.tokenizer.encode
    assert reading.states.shape[1] == Reader.size(language.config, LAYERS)
    ending = len(encode(chat_text(processor, "§").split("§")[1], add_special_tokens=False))
    for place, sentence in enumerate(SENTENCES):
        text = chat_text(processor, QUESTION.format(sentence))
        inputs = processor(text=text, images=[ball_photo("red")], do_image_splitting=False)
        tokens = torch.as_tensor(inputs["input_ids"][0])
        embedded = language.embed_tokens(tokens)
        embedded[tokens == plain.config.image_token_id] = photo.regions.float()
        done = language(
            inputs_embeds=embedded[None], output_hidden_states=True, output_attentions=True
        )
        is_photo = tokens == plain.config.image_token_id
        looks = torch.cat(
            [weights[0][..., is_photo].sum(2).T for weights in done.attentions], dim=1
        )

        found, end = states_of(reading, place), len(tokens) - ending
        rows = [*range(end - len(found) + 1, end), -1]  # the sentence, and the token that answers
        assert_near(found[:, :16], rms_norm(done.hidden_states[1][0, rows], (16,)), tolerance)
        assert_near(language.norm(found[:, 16:32]), done.last_hidden_state[0, rows], tolerance)
        assert_near(found[:, 32:], looks[rows].sqrt(), tolerance)


def test_a_reader_that_stops_early_gives_the_same_states(tiny_vlm, photo):
    early, whole = (
        Reader(tiny_vlm, QUESTION, layers, CPU).read(photo, SENTENCES) for layers in ([1], LAYERS)
    )
    assert early.states.equal(torch.cat([whole.states[:, :16], whole.states[:, 32:36]], dim=1))


def test_a_reading_does_not_depend_on_the_other_sentences(reader, photo, tolerance):
    others = [f"{number} balls and {number + 1} cats sit on a mat." for number in range(15)]
    together = reader.read(photo, others + SENTENCES)  # more than one tree
    for place, sentence in enumerate(SENTENCES, len(others)):
        assert_near(
            states_of(together, place), states_of(reader.read(photo, [sentence]), 0), tolerance
        )


def test_shared_beginnings_are_read_once_and_spans_spell_each_sentence(tiny_vlm, photo):
    reading = Reader(tiny_vlm, QUESTION, LAYERS, CPU).read(
        photo, [*SENTENCES, "<image> ball " * 90]
    )
    assert reading.paths[0, :7].tolist() == reading.paths[1, :7].tolist()
    assert reading.paths[0].tolist() == reading.paths[3].tolist()
    for sentence, spans in zip(SENTENCES, reading.spans.tolist(), strict=False):
        covered = {at for start, end in spans for at in range(start, end)}
        assert covered == set(range(len(sentence)))
    assert reading.paths.shape[1] <= MAX_TOKENS + 1 and reading.states.isfinite().all()


def test_the_rounded_tower_is_the_plain_one_but_for_rounding(plain, tolerance):
    pixels = torch.rand(1, 3, 512, 512, generator=torch.Generator().manual_seed(0)) * 2 - 1
    vision = plain.model.vision_model
    expected = vision(pixel_values=pixels).last_hidden_state
    assert_near(RoundedTower(vision)(pixels), expected, max(tolerance, 0.02))


def test_sequences_score_together_as_they_do_apart(tiny_vlm, photo, tolerance):
    model = Vlm(VlmConfig(tiny_vlm, rounded=True)).eval().requires_grad_(False)
    for weight in model.own_weights().values():
        weight.normal_(0, 0.1)
    sequences = [[*model.tokenize(sentence), model.end] for sentence in SENTENCES[:3]]
    expected, allowed = model.score([photo] * 3, sequences), model.banned == 0
    model.round_base()
    found = model.score_together(photo, sequences)
    assert_near(found[:, allowed], expected[:, allowed], tolerance * 2)
    assert found[:, ~allowed].isneginf().all()


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ([0, 3, 0, 0, 0], ("red",)),
        ([0, 2.9, -5, 3, 0], ("red", "t-shirt")),
        ([9, 0, 2, 0, 9], ("t-shirt",)),  # neither a function word nor a full stop
    ],
)
def test_the_likeliest_wrong_content_words_are_named(wrong, named):
    spans = [(0, 1), (1, 5), (5, 7), (7, 13), (13, 14)]
    assert doubtful_words("A red t-shirt.", spans, wrong) == named
    assert doubtful_words("He is.", [(0, 2), (2, 6)], [1, 1]) == ("He",)
    assert doubtful_words("The.", [(0, 4)], [1]) == ()
