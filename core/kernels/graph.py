"""Writes a network as an ONNX graph whose products take 8-bit inputs and 8-bit weights.

A transformer's activations have a few huge channels, which would leave the rest only a few of the
256 steps. A rotation spreads them over all channels, and the weights undo it (QuaRot, 2024):

- The residual stream stays rotated throughout, at no cost. After a norm its numbers are then close
  to Gaussian with a spread of 1, so one fixed scale serves.
- What goes back into the stream has a scale for each row, and an MLP's is first rotated in blocks.

No row's scale depends on another row, and the sums are of integers. So batches change no result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.fft
import torch
from torch import Tensor

FILE, WEIGHTS = "graph.onnx", "weights.bin"
_REACH = 4.5  # spreads, on either side of 0, that a normed number may have
_BLOCK = 32  # channels that are rotated together
_PAGE = 65536  # at multiples of which a weight can be mapped into memory
_CONTRIBUTED = "com.microsoft"  # ONNX Runtime's own operators


def _signs(size: int) -> np.ndarray:
    return np.random.RandomState(0).choice([-1, 1], size).astype(np.float32)  # a frozen stream


def rotated(x: Tensor, axis: int = -1) -> Tensor:
    """An orthogonal map along one axis: random signs, then the cosine transform."""
    signed = np.moveaxis(x.detach().float().numpy(), axis, -1) * _signs(x.shape[axis])
    return torch.from_numpy(scipy.fft.dct(signed, norm="ortho", overwrite_x=True)).movedim(-1, axis)


def unrotated(x: Tensor) -> Tensor:
    return torch.from_numpy(scipy.fft.idct(x.numpy(), norm="ortho") * _signs(x.shape[-1]))


class Graph:
    """Values are named by strings. Large weights go straight to `weights`, so few are in memory."""

    def __init__(self, weights: BinaryIO, levels: int) -> None:
        import onnx

        self._onnx, self._file, self._levels = onnx, weights, levels
        self._names = (f"v{number}" for number in count())
        self._graph = onnx.GraphProto(name="paracap")
        self._zero = self.constant(torch.tensor(128, dtype=torch.uint8))

    def _declared(self, name: str, dtype: str, shape: Sequence[int | str] | None) -> Any:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, shape)

    def input(self, name: str, shape: Sequence[int | str], dtype: str = "float32") -> str:
        self._graph.input.append(self._declared(name, dtype, shape))
        return name

    def output(self, name: str) -> None:
        self._graph.output.append(self._declared(name, "float32", None))

    def constant(self, value: Tensor) -> str:
        array, name = value.detach().contiguous().numpy(), next(self._names)
        if array.nbytes < _PAGE:
            self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
            return name
        offset = self._file.seek(-self._file.tell() % _PAGE, 1)
        place = {"location": WEIGHTS, "offset": offset, "length": self._file.write(array.data)}
        self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=self._onnx.TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(own)} for key, own in place.items()],
        )
        return name

    def ops(
        self, kind: str, inputs: Sequence[str | Tensor], outputs: Sequence[str], **attributes: Any
    ) -> list[str]:
        """An output named "" gets a new name. A `kind` with a leading dot is the runtime's own."""
        names = [name or next(self._names) for name in outputs]
        given = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        domain = _CONTRIBUTED if kind[0] == "." else ""
        self._graph.node.append(
            self._onnx.helper.make_node(kind.lstrip("."), given, names, domain=domain, **attributes)
        )
        return names

    def op(self, kind: str, *inputs: str | Tensor, name: str = "", **attributes: Any) -> str:
        return self.ops(kind, inputs, [name], **attributes)[0]

    def _product(self, rounded: str, step: float, weight: Tensor, bias: Tensor | None) -> str:
        """`rounded` (..., in) counts in units of `step`; `weight` is (out, in)."""
        steps = weight.abs().amax(1).clamp(min=1e-12) / self._levels
        whole = (weight / steps[:, None]).round_().to(torch.int8).T
        inputs = (rounded, whole, torch.tensor(step), steps, self._zero)
        return self.op(".MatMulIntegerToFloat", *inputs, *(() if bias is None else ("", bias)))

    def reading(
        self,
        stream: str,
        epsilon: float,
        weights: Sequence[Tensor],
        biases: Sequence[Tensor] | None = None,
    ) -> list[str]:
        """Linear layers on the RMS norm of the rotated stream. The weights hold the norm's gains."""
        ones, step = torch.ones(weights[0].shape[1]), _REACH / 127
        normed = self.op("SimplifiedLayerNormalization", stream, ones, axis=-1, epsilon=epsilon)
        rounded = self.op("QuantizeLinear", normed, torch.tensor(step), self._zero)
        return [
            self._product(rounded, step, rotated(weight), biases[index] if biases else None)
            for index, weight in enumerate(weights)
        ]

    def adding(self, stream: str, x: str, weight: Tensor, spread: bool = False) -> str:
        """The rotated stream plus a linear layer on `x`. `spread` is for an `x` with outliers."""
        if spread:
            block = math.gcd(weight.shape[1], _BLOCK)
            turn, blocks = rotated(torch.eye(block)), torch.tensor([0, 0, -1, block])
            x = self.op("MatMul", self.op("Reshape", x, blocks), turn)
            x = self.op("Reshape", x, torch.tensor([0, 0, -1]))
            weight = (weight.reshape(-1, block) @ turn).view(weight.shape)
        # A row of zeros divides to NaN, which rounds to some integer, and is then multiplied by 0.
        largest = self.op("ReduceMax", self.op("Abs", x), torch.tensor([-1]))
        rounded = self.op(
            "QuantizeLinear", self.op("Div", x, largest), torch.tensor(1 / 127), self._zero
        )
        product = self._product(rounded, 1 / 127, rotated(weight, axis=0), None)
        return self.op("Add", stream, self.op("Mul", product, largest))

    def save(self, folder: Path) -> None:
        helper = self._onnx.helper
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIBUTED, 1)]
        model = helper.make_model(self._graph, opset_imports=versions, ir_version=10)
        (folder / FILE).write_bytes(model.SerializeToString())
