"""The trigram penalty for transformers' own `generate`."""

from __future__ import annotations

from torch import Tensor
from transformers import LogitsProcessor

from core.decoding.penalty import penalise
from core.settings import Settings


class TrigramPenalty(LogitsProcessor):
    """`model.generate(..., logits_processor=[TrigramPenalty(2.0)])`

    Only written tokens count, and not the prompt's. It takes the first input that it sees as the
    prompt, and notices when another call of `generate` begins. Give `prompt_length` to count from
    that token on instead. One instance serves one thread at a time.
    """

    supports_continuous_batching = False

    def __init__(self, alpha: float = 2.0, prompt_length: int | None = None) -> None:
        self.alpha, self.prompt_length = Settings(alpha=alpha).alpha, prompt_length
        self._prompt: Tensor | None = None
        self._length = 0  # of the last input

    def _start(self, input_ids: Tensor) -> int:
        prompt, length = self._prompt, input_ids.shape[1]
        if (
            prompt is None
            or length > self._length + 1
            or prompt.device != input_ids.device
            or not prompt.equal(input_ids[:, : prompt.shape[1]])
        ):
            self._prompt = prompt = input_ids.clone()
        self._length = length
        return prompt.shape[1]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Scores (B, V) of the token after `input_ids` (B, T). The argument stays as it was."""
        start = self._start(input_ids) if self.prompt_length is None else self.prompt_length
        return penalise(scores, input_ids[:, start:], self.alpha)
