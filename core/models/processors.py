"""A vision-language model's processor, and the chat in which it is shown one photo."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from core.models import hub
from core.support.errors import ParacapError, SettingError, first_line


def load_processor(name: str) -> Any:
    """SmolVLM2's own needs torchvision and num2words, for video alone. On photos it is SmolVLM's."""
    folder = hub.locate(name)
    try:
        if json.loads((folder / "config.json").read_bytes()).get("model_type") != "smolvlm":
            return hub.load_processor(name)
        from transformers import Idefics3ImageProcessorPil, Idefics3Processor

        saved, _ = Idefics3Processor.get_processor_dict(folder)
        return Idefics3Processor(
            Idefics3ImageProcessorPil.from_pretrained(folder),
            hub.load_tokenizer(name),
            **{key: saved[key] for key in ("image_seq_len", "chat_template") if key in saved},
        )
    except (OSError, ValueError) as error:
        raise ParacapError(f"{name}: cannot be loaded ({first_line(error)})") from error


def check_plain(added: Mapping[int, Any], text: str, what: str) -> None:
    """A template would read a control token, of the tokenizer's `added` ones, as its own."""
    for token in added.values():
        if token.special and token.content in text:
            raise SettingError(
                f"{what} holds {token.content}, which is a control token of this model"
            )


def chat_text(processor: Any, instruction: str) -> str:
    """A user's turn with a photo and the instruction, up to where the model answers."""
    check_plain(processor.tokenizer.added_tokens_decoder, instruction, "the prompt")
    turn = [{"type": "image"}, {"type": "text", "text": instruction}]
    chat = [{"role": "user", "content": turn}]
    return str(processor.apply_chat_template(chat, add_generation_prompt=True))
