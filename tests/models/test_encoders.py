import io
import json

import torch

from core.models import hub
from core.models.encoders import load_siglip
from core.models.word_encoder import WordEncoder
from tests.support import CPU, ball_photo


def test_siglip_1_encodes_photos_and_texts(tmp_path):
    """Its tokenizer is a SentencePiece file."""
    import sentencepiece
    from transformers import SiglipConfig, SiglipModel

    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a red ball lies on the floor"]),
        model_writer=pieces,
        model_type="char",
        minloglevel=2,
    )
    (tmp_path / "spiece.model").write_bytes(pieces.getvalue())
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "SiglipTokenizer"})
    )
    thin = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    thin |= {"num_attention_heads": 2}
    config = SiglipConfig(
        text_config=thin | {"vocab_size": 32},
        vision_config=thin | {"image_size": 32, "patch_size": 8},
    )
    SiglipModel(config).save_pretrained(tmp_path)
    encoder = load_siglip(f"siglip:{tmp_path}", CPU)
    assert encoder.encode(ball_photo("red")).regions.shape == (9, 16)
    vectors = encoder.encode_texts(["A red ball.", "a red ball", "the floor"])
    assert torch.equal(vectors[0], vectors[1]) and not torch.equal(vectors[0], vectors[2])


def test_minilm_gives_the_vectors_that_it_gives_through_transformers():
    words = [
        "dog",
        "Café",
        "t-shirt",
        "7:45",
        "北京",
        "[SEP]",
        "antidisestablishmentarian" * 3,
        "🙂",
    ]
    own, theirs = (WordEncoder(name, CPU) for name in (hub.MINILM, str(hub.locate(hub.MINILM))))
    assert type(own._model) is not type(theirs._model)
    torch.testing.assert_close(own.encode(words), theirs.encode(words), atol=2e-6, rtol=0)
