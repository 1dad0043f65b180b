"""ONNX Runtime, which runs the 8-bit graphs on CPUs, and the cache of those graphs on disk."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor

from core.kernels.devices import use_huge_pages
from core.kernels.graph import FILE, WEIGHTS, Graph
from core.support.errors import ModelError, ParacapError, first_line
from core.support.storage import digest_of, read_document, stamp, write_document

PLAIN_VARIABLE = "PARACAP_PLAIN"
_KEPT = 3 * 2**30  # bytes of graphs, of which the default needs under one GiB
_LARGE = 2**25  # bytes of weights that no cache of a processor holds
_NOTES = "notes.json"

# Fills the graph, and may write more files into the folder. Returns notes for `Session.notes`.
Build = Callable[[Graph, Path], Mapping[str, Any]]


def has_runtime(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and os.environ.get(PLAIN_VARIABLE, "0") in ("", "0")
        and all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))
    )


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to Microsoft
    import onnxruntime

    return onnxruntime


class Session:
    """A graph, ready to run on as many threads as torch has. Safe to share among threads."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.notes = folder, read_document(folder / _NOTES, "graph")
        for name, size in self.notes["sizes"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise ParacapError(f"{folder / name}: missing or truncated")
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        # Its fusions would give all rows one scale, and its plans of memory are kept for each shape.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = runtime.InferenceSession(folder / FILE, options, ["CPUExecutionProvider"])
        if self.notes["sizes"][WEIGHTS] > _LARGE:
            use_huge_pages()

    def binding(self, kept: Mapping[tuple[str, str], Tensor]) -> Any:
        """For `run`: float32 tensors that are an input and an output each, and change in place."""
        binding = self._session.io_binding()
        for (before, after), tensor in kept.items():
            assert tensor.is_contiguous()
            place = ("cpu", 0, "float32", tensor.shape, tensor.data_ptr())
            binding.bind_input(before, *place)
            binding.bind_output(after, *place)
        return binding

    def run(
        self, inputs: Mapping[str, Tensor], output: str, shape: Sequence[int], binding: Any = None
    ) -> Tensor:
        """The one output that is not kept, as float32 of this shape."""
        binding, result = binding or self.binding({}), torch.empty(tuple(shape))
        arrays = {name: tensor.contiguous().numpy() for name, tensor in inputs.items()}
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output(output, "cpu", 0, "float32", result.shape, result.data_ptr())
        self._session.run_with_iobinding(binding)
        return result


def _write(folder: Path, build: Build, levels: int) -> None:
    """The notes go last: a folder counts as a graph once it has them."""
    with (
        (folder / WEIGHTS).open("wb") as file,
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        graph = Graph(file, levels)
        notes = build(graph, folder)
    graph.save(folder)
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    write_document(folder / _NOTES, "graph", {**notes, "sizes": sizes})


@cache
def weight_levels() -> int:
    """The largest whole number in a weight: 127, or 63 where that would overflow.

    Without VNNI, x86 adds each two products in 16 bits. Trying it out needs no list of processors.
    """
    size = 64

    def build(graph: Graph, folder: Path) -> dict[str, Any]:
        whole = torch.full((size, size), 127, dtype=torch.int8)
        x = graph.input("x", [size, size], "uint8")
        graph.output(graph.op(".MatMulIntegerToFloat", x, whole, *torch.ones(2), name="y"))
        return {}

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _write(Path(scratch), build, 127)
        x = torch.full((size, size), 255, dtype=torch.uint8)
        sums = Session(Path(scratch)).run({"x": x}, "y", x.shape)
    return 127 if (sums == size * 255 * 127).all() else 63


def graphs_folder() -> Path:
    """Beside the hub's cache, since the graphs are made from its models."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "paracap", "graphs")


def _trim(root: Path, spared: Path) -> None:
    """Delete the graphs that were used longest ago, until the rest fit."""
    total = 0
    folders = [path for path in root.iterdir() if path.is_dir()]
    for folder in sorted(folders, key=lambda path: path.stat().st_mtime, reverse=True):
        total += sum(path.stat().st_size for path in folder.iterdir())
        if folder != spared and (total > _KEPT or not (folder / _NOTES).exists()):
            shutil.rmtree(folder, ignore_errors=True)


def load_graph(identity: object, build: Build) -> Session:
    """`identity`, as JSON, is all that `build` depends on. What is missing or damaged is built."""
    root, levels = graphs_folder(), weight_levels()
    folder = root / digest_of(json.dumps([stamp("graph"), levels, identity]).encode())
    with suppress(OSError):
        os.utime(folder)
    with suppress(Exception):  # the runtime's errors share no narrower class
        return Session(folder)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / "lock"):
            with suppress(Exception):  # another process may have built it meanwhile
                return Session(folder)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            _write(folder, build, levels)
            _trim(root, folder)
            return Session(folder)
    except OSError as error:
        raise ModelError(
            f"{root}: cannot store the 8-bit model ({first_line(error)}); set HF_ASSETS_CACHE to "
            f"another folder, or {PLAIN_VARIABLE}=1 to do without it"
        ) from error
