import pytest
import torch

from core.datasets.subjects import PhotoSubject
from core.formats.photos import load_photo
from core.settings import Settings
from core.sources.request import Request
from core.sources.writer import load_writer
from tests.support import CPU, ball_photo, write_tiny_vlm

TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {% for part in m.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }} {% endfor %}{% endfor %}assistant"
)


@pytest.fixture
def draw():
    """A model's candidates for a photo."""

    def paragraphs(model, colour="red", base_url=None, on_text=None, **settings):
        subject = PhotoSubject.of(load_photo(ball_photo(colour), f"{colour}.png"), CPU)
        writer = load_writer(model, CPU, base_url)
        [written] = writer.write([subject], [Request.of(Settings(**settings))], on_text).values()
        return written

    return paragraphs


@pytest.fixture(scope="session")
def tiny_smolvlm2(tmp_path_factory):
    name = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    return write_tiny_vlm(name, tmp_path_factory.mktemp("tiny-smolvlm2"))


@pytest.fixture(scope="session")
def tiny_llava(tmp_path_factory):
    """Another family, with a tokenizer of SentencePiece's kind and so few words that it repeats."""
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    words = "a A cat Cat CAT ca dog the sits yes no user assistant".split()
    pieces = ["<unk>", "</s>", "<image>", *(f"▁{word}" for word in words), "t", "."]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        unk_token="<unk>",
        eos_token="</s>",
        extra_special_tokens={"image_token": "<image>"},
    )
    square = {"height": 16, "width": 16}
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=square),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )
    thin = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    thin |= {"num_attention_heads": 2}
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(image_size=16, patch_size=8, **thin),
        text_config=hf.LlamaConfig(
            vocab_size=len(pieces), bos_token_id=0, eos_token_id=1, initializer_range=0.3, **thin
        ),
        image_token_id=2,
    )
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny-llava")
    hf.LlavaForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
