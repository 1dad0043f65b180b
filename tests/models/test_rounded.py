"""The models that allow rounding, on each of their paths, against plain transformers."""

import pytest
import torch
from PIL import Image
from torch.nn.functional import rms_norm

from core.decoding.choosers import Beams, Sampler
from core.decoding.search import Filters, search
from core.kernels import runtime
from core.models import hub
from core.models.base import Captioner
from core.models.checkpoint import load_model, save_model
from core.models.encoders import VlmEncoder
from core.models.features import Features
from core.models.processors import chat_text, load_processor
from core.models.reader import MAX_TOKENS, Reader
from core.models.truth import QUESTION, doubtful_words
from core.models.vlm import QuantisedVlm, Vlm, VlmConfig
from core.support.errors import ModelError, ParacapError, SettingError
from tests.support import CPU, ball_photo, write_tiny_vlm

WIDTH = 64  # the least whose heads the runtime takes
TOLERANCES = {"plain": 0.005, "8 bits": 0.25, "7-bit weights": 0.4, "half": 0.05, "cuda": 0.2}
LAYERS = (1, 2)
SENTENCES = [
    "A red ball lies on the floor.",
    "A red ball lies on the floor near a wall.",
    'The sign reads "Café 7".',
    "A red ball lies on the floor.",
]


@pytest.fixture(scope="module")
def tiny_vlm(tmp_path_factory):
    """With norms and biases that are not the neutral ones, since the graphs fold them in."""
    folder = write_tiny_vlm(hub.SMOLVLM, tmp_path_factory.mktemp("wider-vlm"), WIDTH)
    model = hub.load_model("AutoModelForImageTextToText", folder, CPU)
    for weight in model.parameters():
        weight += torch.randn_like(weight) * 0.2 * (weight.ndim == 1)
    model.save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return runtime.graphs_folder()


@pytest.fixture(params=TOLERANCES)
def path(request, monkeypatch):
    """`half` is a GPU's path, on the CPU."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setenv("PARACAP_PLAIN", str(int("bit" not in request.param)))
    if request.param == "7-bit weights":
        monkeypatch.setattr(runtime, "weight_levels", lambda: 63)
    if request.param == "half":
        for module in ("kernels.linear", "models.encoders"):
            monkeypatch.setattr(f"core.{module}.rounded_type", lambda device: torch.float16)
    return request.param


@pytest.fixture
def device(path):
    return torch.device("cuda", 0) if path == "cuda" else CPU


@pytest.fixture
def tolerance(path):
    is_narrow = path == "8 bits" and runtime.weight_levels() < 127
    return TOLERANCES["7-bit weights" if is_narrow else path]


@pytest.fixture(scope="module")
def adapted(tiny_vlm, tmp_path_factory):
    """A checkpoint's folder, and the model in float32."""
    torch.manual_seed(0)
    model = Vlm(VlmConfig(tiny_vlm, rounded=True)).eval().requires_grad_(False)
    for weight in model.own_weights().values():
        weight.copy_(torch.randn_like(weight).half() / 8)
    save_model(model, folder := tmp_path_factory.mktemp("adapted"))
    return folder, model


def other_than(photo):
    return Features.of(photo.encoder, photo.overall, -photo.regions.flip(1))


@pytest.fixture(scope="module")
def plain(tiny_vlm):
    model = hub.load_model("AutoModelForImageTextToText", tiny_vlm, CPU)
    model.set_attn_implementation("eager")  # the only one that gives its weights
    return model.requires_grad_(False)


@pytest.fixture(scope="module")
def photo(tiny_vlm):
    regions = torch.randn(64, WIDTH, generator=torch.Generator().manual_seed(0))
    return Features.of(f"vlm-rounded:{tiny_vlm}", regions.mean(0), regions)


@pytest.fixture
def reader(tiny_vlm, device):
    return Reader(tiny_vlm, QUESTION, LAYERS, device)


def states_of(reading, sentence):
    path = reading.paths[sentence]
    return reading.states[path[path >= 0]].float()


def assert_near(found, expected, tolerance):
    """Rounding may move one number far, but not their mean."""
    errors = (found.float().cpu() - expected).abs() / expected.abs().mean()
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
        assert_near(found[:, :WIDTH], rms_norm(done.hidden_states[1][0, rows], (WIDTH,)), tolerance)
        assert_near(
            language.norm(found[:, WIDTH : 2 * WIDTH]), done.last_hidden_state[0, rows], tolerance
        )
        assert_near(found[:, 2 * WIDTH :], looks[rows].sqrt(), tolerance)


def test_a_reader_that_stops_early_gives_the_same_states(tiny_vlm, photo):
    early, whole = (
        Reader(tiny_vlm, QUESTION, layers, CPU).read(photo, SENTENCES) for layers in ([1], LAYERS)
    )
    assert early.states.equal(torch.cat([whole.states[:, :WIDTH], whole.states[:, -8:-4]], dim=1))


def test_a_reading_does_not_depend_on_the_other_sentences(reader, photo, tolerance):
    others = [f"{number} balls and {number + 1} cats sit on a mat." for number in range(15)]
    together = reader.read(photo, others + SENTENCES)  # more than one tree
    for place, sentence in enumerate(SENTENCES, len(others)):
        assert_near(
            states_of(together, place), states_of(reader.read(photo, [sentence]), 0), tolerance
        )


def test_photos_are_read_together_as_they_are_apart(reader, photo, tolerance):
    asked = [(photo, SENTENCES), (other_than(photo), [f"{n} cats sit." for n in range(20)])]
    for one, together in zip(asked, reader.read_many(asked), strict=True):
        apart = reader.read(*one)
        assert together.paths.equal(apart.paths) and together.spans.equal(apart.spans)
        assert_near(together.states, apart.states.float(), tolerance)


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


def test_the_tower_is_the_plain_one_but_for_rounding(tiny_vlm, device, tolerance):
    images = [ball_photo("red"), Image.effect_noise((64, 64), 60).convert("RGB")]
    found = VlmEncoder(f"vlm-rounded:{tiny_vlm}", device).encode_many(images)
    for own, expected in zip(
        found, VlmEncoder(f"vlm:{tiny_vlm}", CPU).encode_many(images), strict=True
    ):
        assert_near(own.regions, expected.regions.float(), tolerance / 2)


def test_the_writer_gives_transformers_scores(adapted, photo, path, device, tolerance):
    folder, plain = adapted
    model = load_model(folder, Captioner, device, frozen=True)
    assert isinstance(model, QuantisedVlm) == ("bit" in path)
    tokens = model.tokenize("A dog runs. " * 20)  # more than the cache's first room
    photos, allowed = [photo, other_than(photo)], plain.banned == 0
    with torch.inference_mode():
        state = model.start(photos)
        steps = [torch.tensor([t, t], device=device) for t in (model.first, *tokens[:-1])]
        found = torch.stack([model.step(state, own)[0] for own in steps], 1).flatten(0, 1).cpu()
    assert_near(found[:, allowed], plain.score(photos, [tokens] * 2)[:, allowed], tolerance)
    assert found[:, ~allowed].isneginf().all()


def test_in_8_bits_a_batch_changes_no_bit_of_a_paragraph(adapted, photo):
    model = load_model(adapted[0], Captioner, CPU, frozen=True)
    photos, seeds, filters = (
        [other_than(photo), photo],
        [(n,) for n in range(6)],
        Filters(2, 1, 1, 12),
    )
    together = search(model, photos, Sampler(seeds, 12), filters, 3)
    for row, seed in enumerate(seeds):
        assert search(model, [photos[row // 3]], Sampler([seed], 12), filters) == [together[row]]
    beams = [search(model, some, Beams(3, model.end), filters)[-1] for some in (photos, [photo])]
    assert beams[0] == beams[1]


def test_a_graph_is_converted_once_and_again_if_it_is_damaged(adapted, photo, graphs, monkeypatch):
    def written():
        model = load_model(adapted[0], Captioner, CPU, frozen=True)
        return search(model, [photo], Sampler([(0,)], 5), Filters(max_tokens=5))

    expected = written()
    with monkeypatch.context() as patch:
        patch.setattr(hub, "_load", None)  # nothing of transformers is needed
        assert written() == expected
    for name in ("weights.bin", "graph.onnx", "notes.json", "embeddings.npy"):
        [file] = graphs.glob(f"*/{name}")
        file.write_bytes(file.read_bytes()[:50])
        assert written() == expected


def test_the_graphs_used_longest_ago_make_room(tiny_vlm, graphs, monkeypatch):
    monkeypatch.setattr(runtime, "_KEPT", 1)
    for layers in ([1], [2]):
        Reader(tiny_vlm, QUESTION, layers, CPU)
    assert len(list(graphs.glob("*/notes.json"))) == 1


def test_a_cache_that_cannot_be_written_names_the_ways_out(tiny_vlm, graphs):
    graphs.parent.mkdir(parents=True)
    graphs.write_text("in the way")
    with pytest.raises(ModelError, match=r"HF_ASSETS_CACHE.*PARACAP_PLAIN"):
        Reader(tiny_vlm, QUESTION, LAYERS, CPU)


def test_in_8_bits_what_does_not_fit_is_refused(adapted, photo, tmp_path):
    folder, plain = adapted
    with pytest.raises(SettingError, match="pass this model's 8192 tokens"):
        load_model(folder, Captioner, CPU, frozen=True).prompted("a " * 9000).start([photo])
    weights = plain.own_weights()
    weights.popitem()
    plain.own_weights = lambda: weights
    save_model(plain, tmp_path)
    del plain.own_weights
    with pytest.raises(ParacapError, match="does not describe these weights"):
        load_model(tmp_path, Captioner, CPU, frozen=True)


def test_sequences_score_together_as_they_do_apart(tiny_vlm, photo):
    model = Vlm(VlmConfig(tiny_vlm, rounded=True)).eval().requires_grad_(False)
    for weight in model.own_weights().values():
        weight.normal_(0, 0.1)
    sequences = [[*model.tokenize(sentence), model.end] for sentence in SENTENCES[:3]]
    expected, allowed = model.score([photo] * 3, sequences), model.banned == 0
    model.round_base()
    found = model.score_together(photo, sequences)
    assert_near(found[:, allowed], expected[:, allowed], 0.3)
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
