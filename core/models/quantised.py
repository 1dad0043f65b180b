"""SmolVLM's parts in 8 bits, on a CPU. Each is converted on first use, and then loads from disk."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.kernels.devices import one_thread
from core.kernels.graph import Graph, rotated, unrotated
from core.kernels.runtime import Session, has_runtime, load_graph
from core.models import graphs, hub
from core.models.chat import Chat
from core.models.features import Features
from core.models.llama import LlamaState
from core.models.trees import Forest
from core.support.errors import SettingError
from core.support.storage import digest_of

_EMBEDDINGS = "embeddings.npy"


def is_quantised(base: str, device: torch.device) -> bool:
    """Whether a model that allows rounding runs in 8 bits here."""
    if not has_runtime(device):
        return False
    with suppress(OSError, ValueError, KeyError):  # loading it in torch will name the fault
        text = json.loads((hub.locate(base) / "config.json").read_bytes())["text_config"]
        return text.get("head_dim", 64) % 16 == 0  # as the runtime's attention demands
    return False


def _identity(base: str) -> list[Any]:
    folder = hub.locate(base).resolve()
    files = [(path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file()]
    return [str(folder), [(name, own.st_size, own.st_mtime_ns) for name, own in files]]


def _stored(base: str) -> Any:
    """In the precision of its files, so that converting it takes little memory."""
    return hub.load_model("AutoModelForImageTextToText", base, torch.device("cpu"), "auto")


class QuantisedTower:
    def __init__(self, base: str) -> None:
        def build(graph: Graph, folder: Path) -> dict[str, Any]:
            model = _stored(base).model
            graphs.tower(graph, model)
            config, scale = model.vision_model.config, model.connector.scale_factor
            tokens = (config.image_size // config.patch_size // scale) ** 2
            shape = [1, tokens, model.text_model.config.hidden_size]
            return {"side": config.image_size, "patch": config.patch_size, "shape": shape}

        self._session = load_graph(["tower", _identity(base)], build)
        self.side: int = self._session.notes["side"]

    def __call__(self, pixels: Tensor) -> Tensor:
        """(1, 3, side, side) to the language model's tokens (1, K, H)."""
        notes = self._session.notes
        size = notes["patch"]
        patches = pixels.unfold(2, size, size).unfold(3, size, size).permute(0, 2, 3, 1, 4, 5)
        with one_thread():
            inputs = {"patches": patches.flatten(3).flatten(1, 2)}
            return self._session.run(inputs, "tokens", notes["shape"])


class _Language:
    """What the writer and the reader share: the chat, the embeddings, and a pass over a cache."""

    def __init__(
        self, base: str, identity: object, build: Callable[[Graph, Any, Chat], None]
    ) -> None:
        def whole(graph: Graph, folder: Path) -> dict[str, Any]:
            chat, model = Chat.of(base), _stored(base)
            chat.save(folder)
            build(graph, model, chat)
            language, config = model.model.text_model, model.model.text_model.config
            np.save(folder / _EMBEDDINGS, rotated(language.embed_tokens.weight).half().numpy())
            return {
                "layers": config.num_hidden_layers,
                "heads": config.num_attention_heads,
                "groups": config.num_key_value_heads,
                "head_size": config.head_dim,
                "positions": config.max_position_embeddings,
            }

        self._session: Session = load_graph([identity, _identity(base)], whole)
        self._notes, self.chat = self._session.notes, Chat.load(self._session.folder)
        self._embeddings = np.load(self._session.folder / _EMBEDDINGS, mmap_mode="r")

    def embed(self, tokens: Tensor, photos: Sequence[Features] = ()) -> Tensor:
        """(...) to (..., H), rotated. With photos, a prompt (P,) to (photos, P, H)."""
        embedded = torch.from_numpy(self._embeddings[tokens.numpy()].astype(np.float32))
        if photos:
            embedded = embedded.repeat(len(photos), 1, 1)
            regions = [rotated(photo.regions) for photo in photos]
            embedded[:, tokens == self.chat.image_token] = torch.stack(regions)
        return embedded

    def _state(self, layers: int, rows: int) -> LlamaState:
        shape = (layers, 2, rows, self._notes["groups"], 0, self._notes["head_size"])
        return LlamaState(self, torch.empty(shape), 0)

    def _run(
        self, state: LlamaState, x: Tensor, output: str, shape: Sequence[int], **more: Tensor
    ) -> Tensor:
        """Adds the tokens `x` (B, T, H) to the cache."""
        if state.length + x.shape[1] > (most := self._notes["positions"]):
            raise SettingError(f"the prompt and the paragraph pass this model's {most} tokens")
        state.grow(x.shape[1])
        if state.binding is None:
            parts = [part for layer in state.cache for part in layer]
            names = graphs.cache_names(len(state.cache))
            state.binding = self._session.binding(dict(zip(names, parts, strict=True)))
        total = torch.tensor([state.length], dtype=torch.int32)
        inputs = {"x": x, "total": total, "last": (total - 1).repeat(len(x)), **more}
        return self._session.run(inputs, output, shape, state.binding)


class QuantisedDecoder(_Language):
    """`adapter` has LoRA's matrices by peft's names; `banned` gives the bias (V,) of the scores."""

    def __init__(
        self,
        base: str,
        adapter: Mapping[str, Tensor],
        scale: float,
        banned: Callable[[Chat, int], Tensor],
    ) -> None:
        def build(graph: Graph, model: Any, chat: Chat) -> None:
            language, head = model.model.text_model, model.lm_head.weight
            names = {module: name for name, module in language.named_modules()}
            unused = set(adapter)

            def merged(layer: Any) -> Tensor:
                pair = [f"language.{names[layer]}.lora_{half}.default.weight" for half in "BA"]
                unused.difference_update(pair)
                up, down = (adapter[name].float() for name in pair)
                return torch.addmm(layer.weight.float(), up, down, alpha=scale)

            graphs.writer(graph, language, merged, head, banned(chat, len(head)))
            if unused:
                raise ValueError(f"the tensor {min(unused)} does not fit")

        weights = b"".join(adapter[name].numpy().tobytes() for name in sorted(adapter))
        super().__init__(base, ["writer", digest_of(weights), scale], build)

    def prefill(self, embedded: Tensor) -> LlamaState:
        """Read prompts (B, P, H)."""
        state = self._state(self._notes["layers"], len(embedded))
        self._run(state, embedded, "scores", (len(embedded), len(self._embeddings)))
        return state

    def step(self, state: LlamaState, embedded: Tensor) -> Tensor:
        """One more token (B, H) to the next one's scores (B, V)."""
        return self._run(state, embedded[:, None], "scores", (len(embedded), len(self._embeddings)))


class QuantisedPasses(_Language):
    """The reader's passes, one tree after another behind the prompt's keys and values."""

    def __init__(self, base: str, layers: Sequence[int]) -> None:
        self._layers = list(layers)
        super().__init__(
            base,
            ["reader", self._layers],
            lambda graph, model, _: graphs.reader(graph, model.model.text_model, layers),
        )

    def __call__(self, prompt: Tensor, forests: Sequence[Forest]) -> list[tuple[Tensor, Tensor]]:
        with one_thread():
            return [both for forest in forests for both in self._forest(prompt, forest)]

    def _forest(self, prompt: Tensor, forest: Forest) -> list[tuple[Tensor, Tensor]]:
        state, photo = (
            self._state(max(self._layers), 1),
            (prompt == self.chat.image_token).nonzero(),
        )
        sizes = [
            len(self._layers) * self._embeddings.shape[1],
            len(state.cache) * self._notes["heads"],
        ]

        def read(x: Tensor, seen: Tensor, start: int) -> Tensor:
            state.length = start
            mask = functional.pad(torch.where(seen, 0.0, -torch.inf), (start, 0))
            more = {
                "positions": (start + seen.sum(1) - 1)[None],
                "mask": mask[None, None],
                "first": photo[0],
                "beyond": photo[-1] + 1,
            }
            return self._run(state, x, "states", (1, len(seen), sum(sizes)), **more)[0]

        causal = torch.ones(len(prompt), len(prompt), dtype=torch.bool).tril()
        read(self.embed(prompt, [forest.photo]), causal, 0)
        found = []
        for tree in forest.trees:
            done = read(self.embed(tree.tokens[None]), tree.ancestry(), len(prompt))
            states, looks = done[tree.kept].split(sizes, dim=1)
            found.append((unrotated(states.unflatten(1, (len(self._layers), -1))), looks))
        return found
