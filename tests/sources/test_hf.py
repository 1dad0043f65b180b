import json
import re
import shutil
from pathlib import Path

import pytest
import torch

from core import TrigramPenalty
from core.decoding.choosers import Greedy
from core.decoding.search import Filters, search
from core.models import hub
from core.models.encoders import load_encoder
from core.models.vlm import Vlm, VlmConfig
from core.sources.base import DEFAULT_PROMPT, QUESTION
from core.sources.writer import load_writer
from core.support.errors import ParacapError
from tests.support import CPU, ball_photo

FAMILIES = ["tiny_vlm", "tiny_smolvlm2", "tiny_llava"]


def source_of(folder):
    return load_writer(f"hf:{folder}", CPU).source


def generated(folder, count, *processors, **options):
    source = source_of(folder)
    inputs = source._inputs(ball_photo("red"), DEFAULT_PROMPT)
    output = source._network.generate(
        **inputs,
        logits_processor=list(processors),
        min_new_tokens=count,
        max_new_tokens=count,
        **options,
    )
    return tuple(output[0, -count:].tolist())


@pytest.mark.parametrize("family", FAMILIES[:2])
def test_the_public_penalty_gives_the_tokens_of_our_search(request, family):
    folder = request.getfixturevalue(family)
    model = Vlm(VlmConfig(folder)).eval()  # a new adapter changes nothing
    few = torch.full_like(model.banned, -torch.inf)
    few[model.tokenize("a red ball")] = 0
    model.banned = few
    features = load_encoder(model.encoder, CPU).encode(ball_photo("red"))
    found = []
    for alpha in (0, 2):
        [ours] = search(model, [features], Greedy(), Filters(alpha, 1, 30, 30))
        found.append(generated(folder, 30, lambda ids, scores: scores + few, TrigramPenalty(alpha)))
        assert found[-1] == ours.tokens
    assert found[0] != found[1]


def test_the_penalty_counts_no_prompt_and_serves_several_calls():
    penalty, zeros = TrigramPenalty(2), torch.zeros(1, 4)
    for prompt in ([1, 2, 3, 1, 2], [3, 3, 3, 3], [3, 3, 3, 3], [3, 3, 3, 3, *[1, 2, 3] * 4]):
        written = [1, 2, 3, 1, 2]
        steps = [penalty(torch.tensor([prompt + written[:n]]), zeros) for n in range(6)]
        assert torch.cat(steps).tolist() == [[0] * 4] * 5 + [[0, 0, 0, -2]]
    assert TrigramPenalty(1, prompt_length=0)(torch.tensor([[1, 2, 3, 1, 2]]), zeros)[0, 3] == -1
    with pytest.raises(ParacapError, match="alpha must be a number"):
        TrigramPenalty(-1)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_writes_as_its_own_generate_does(request, draw, family):
    folder = request.getfixturevalue(family)
    lengths = {"min_tokens": 12, "max_tokens": 12}
    [greedy] = draw(f"hf:{folder}", method="greedy", alpha=0, **lengths)
    assert greedy.hypothesis.tokens == generated(folder, 12)
    [beam] = draw(f"hf:{folder}", method="beam", beams=2, alpha=0, **lengths)
    assert beam.hypothesis.tokens == generated(folder, 12, num_beams=2, renormalize_logits=True)
    two, three, other = (
        [own.hypothesis.tokens for own in draw(f"hf:{folder}", candidates=n, seed=seed, **lengths)]
        for n, seed in [(2, 0), (3, 0), (2, 1)]
    )
    assert two == three[:2] != other
    assert len(set(three)) == 3


def test_alpha_acts_and_shows_the_displaced_word(draw, tiny_llava):
    settings = {"method": "greedy", "min_tokens": 60, "max_tokens": 60}
    [plain], [penalised] = (draw(f"hf:{tiny_llava}", alpha=a, **settings) for a in (0, 10))
    assert penalised.hypothesis.tokens == generated(tiny_llava, 60, TrigramPenalty(10))
    assert penalised.hypothesis.tokens != plain.hypothesis.tokens
    assert any(penalised.rivals) and not any(plain.rivals)


@pytest.mark.parametrize("method", ["select", "beam"])
def test_steering(draw, tiny_llava, method):
    def texts(**steering):
        written = draw(f"hf:{tiny_llava}", method=method, min_tokens=30, max_tokens=30, **steering)
        return [source_of(tiny_llava)._speller.text(own.hypothesis.tokens) for own in written]

    assert texts(prompt="the dog sits") != texts()
    assert re.search(r"(?i)\bcat\b", " ".join(texts()))
    for text in texts(start_with="A dog sits", ban=["cAt"]):
        assert re.match(r" A dog sits\b", text) and not re.search(r"(?i)\bcat\b", text)


def test_a_listener_hears_the_paragraph_grow_and_may_cancel(draw, tiny_llava):
    heard = []

    def listen(text):
        heard.append(text)
        if len(heard) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        draw(f"hf:{tiny_llava}", "blue", on_text=listen, method="greedy", min_tokens=9)
    assert heard[3].startswith(heard[2]) and heard[3]
    assert draw(f"hf:{tiny_llava}", "blue", method="greedy", min_tokens=9, max_tokens=9)[0].text


@pytest.mark.parametrize("family", FAMILIES)
def test_yes_probabilities_are_the_models_own(request, family):
    source, photo = source_of(request.getfixturevalue(family)), ball_photo("red")
    sentences, expected = ["A cat sits.", "the dog"], []
    for sentence in sentences:
        inputs = source._inputs(photo, QUESTION.format(sentence))
        probabilities = source._network(**inputs).logits[0, -1].softmax(0)
        yes, no = (probabilities[source._first_tokens(word)].sum() for word in ("yes", "no"))
        expected.append(float(yes / (yes + no)))
    assert source.yes_probabilities(photo, sentences) == pytest.approx(expected, abs=1e-4)
    assert expected[0] != expected[1]
    spelt = {source._speller.text([token]).strip().lower() for token in source._first_tokens("no")}
    assert spelt == {"no"}


def test_a_model_without_a_chat_template_captions(draw, tmp_path):
    import transformers as hf

    tokenizer = hf.BertTokenizer(
        {word: i for i, word in enumerate("[PAD] [UNK] [CLS] [SEP] [MASK] a cat dog sits".split())}
    )
    thin = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    thin |= {"num_attention_heads": 2}
    config = hf.BlipConfig(
        text_config=thin
        | {"vocab_size": 9, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3},
        vision_config=thin | {"image_size": 16, "patch_size": 8},
    )
    torch.manual_seed(0)
    hf.BlipForConditionalGeneration(config).save_pretrained(tmp_path)
    photos = hf.BlipImageProcessorPil(size={"height": 16, "width": 16})
    hf.BlipProcessor(photos, tokenizer).save_pretrained(tmp_path)
    written = draw(f"hf:{tmp_path}", candidates=3, start_with="A dog", min_tokens=9, max_tokens=9)
    assert [own.text[:5] for own in written] == ["A dog"] * 3


def test_remote_code_is_never_run(tiny_llava, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *question: "y")
    folder = Path(shutil.copytree(tiny_llava, tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(ParacapError, match=r"custom code|own code"):
        source_of(folder)
    assert not (tmp_path / "ran").exists()


def test_what_cannot_run_is_named_in_one_line(draw, tiny_llava, monkeypatch):
    with pytest.raises(ParacapError, match="prompt holds <image>, which is a control token"):
        draw(f"hf:{tiny_llava}", prompt="What is <image>?")
    with pytest.raises(ParacapError, match="a name must follow the colon"):
        draw("hf:")

    def lacking(*given, **options):
        raise ImportError("\nIt requires the Torchvision library but it was not found.\nSee ...")

    monkeypatch.setattr("transformers.AutoProcessor.from_pretrained", lacking)
    with pytest.raises(ParacapError, match=r"(?i)\A[^\n]*torchvision[^\n]*\Z"):
        hub.load_processor(tiny_llava)
