"""Each training task's settings, and presets of them.

An option's `stage` names the one architecture that reads it; without one, all of them do.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from core.support.options import Options, option

PRESETS = {
    "small": "a few thousand paragraphs on a CPU, as the shipped models were trained",
    "paper": "the papers' settings, for the full data set",
    "quick": "a tiny model, to try the steps",
}
FIXED_BY_CHECKPOINT = frozenset(
    "architecture width dropout min_count tied rounded base rank word_model leniency".split()
)
CHANGE_ON_RESUME = ("learning_rate", "epochs", "save_every")


@dataclass(frozen=True)
class LoopSettings(Options):
    epochs: int = option(25, "Passes over the training split.", 1, 100_000)
    batch_size: int = option(10, "Examples in a step, over all processes together.", 1, 4096)
    learning_rate: float = option(5e-4, "AdamW's peak rate.", 1e-9, 1)
    schedule: str = option(
        "constant",
        "The rate over time; linear warms up, then falls to 0.",
        choices=("constant", "linear"),
    )
    weight_decay: float = option(0.0, "AdamW's decay of weight matrices.", 0, 10)
    clip: float = option(5.0, "The gradient's greatest norm.", 1e-3, 1000)
    seed: int = option(0, "Seed of the weights, the order and the noise.", 0, 2**32 - 1)
    save_every: int = option(
        200, "Steps between saves, besides the one after each epoch.", 1, 10**9
    )

    @classmethod
    def read_by(cls, architecture: str) -> list[str]:
        """The names of the options that have an effect on a model of this architecture."""
        return [name for name, spec in cls.options().items() if spec.stage in ("", architecture)]


@dataclass(frozen=True)
class CaptionerSettings(LoopSettings):
    noise: float = option(
        0.6, "Norm of the noise on a paragraph that stands in for its photo.", 0, 10, stage="updown"
    )
    lookalikes: float = option(
        0.5, "Share of stand-ins that are replaced by a similar real photo.", 0, 1, stage="updown"
    )
    end_weight: float = option(
        1.0, "Weight of the end token in cross-entropy; under 1, paragraphs get longer.", 0.01, 10
    )
    validation_images: int = option(500, "Validate on at most this many images.", 1, 10**6)


@dataclass(frozen=True)
class XeSettings(CaptionerSettings):
    architecture: str = option("updown", "The kind of a new model.", choices=("updown", "vlm"))
    width: int = option(512, "Width of the LSTM cells.", 4, 4096, stage="updown")
    dropout: float = option(0.5, "Dropout of a new model.", 0, 0.95)
    min_count: int = option(
        5, "A word needs this many uses to be in the vocabulary.", 1, 10**6, stage="updown"
    )
    tied: bool = option(False, "One matrix reads and writes words.", stage="updown")
    base: str = option(
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        "The model to adapt: hub name or folder.",
        stage="vlm",
    )
    rank: int = option(8, "Rank of the LoRA adapter.", 1, 256, stage="vlm")
    rounded: bool = option(
        False,
        "Train and write in half precision where the processor has it: faster for a wide model, "
        "but results vary with the processor and the batch.",
        stage="updown",
    )
    collocations: bool = option(
        False,
        "When writing, keep to words that have shared a training sentence: less nonsense from "
        "little text.",
        stage="updown",
    )


@dataclass(frozen=True)
class ScstSettings(CaptionerSettings):
    learning_rate: float = option(5e-5, "AdamW's peak rate.", 1e-9, 1)
    baseline: str = option(
        "greedy",
        "What a sample must beat: greedy search, or the mean of its siblings.",
        choices=("greedy", "mean"),
    )
    alpha: float = option(
        2.0, "Trigram penalty in the baseline; with the mean, that is in the samples.", 0, 100
    )
    samples: int = option(1, "Samples for each photo.", 1, 100)
    temperature: float = option(1.0, "Temperature at which samples are drawn and scored.", 0.01, 5)
    xe_share: float = option(0.0, "Share of cross-entropy in the loss.", 0, 1)
    sigma: float = option(
        6.0, "Width of CIDEr-D's length penalty at the start; it ends at 6.", 1, 1000
    )
    neighbours: int = option(
        0,
        "With stand-ins: train on real photos only, each against this many similar paragraphs.",
        0,
        1000,
        stage="updown",
    )
    pace: bool = option(
        False, "Also learn a bias on the end token for each position.", stage="updown"
    )
    max_tokens: int = option(175, "Samples are cut after this many tokens.", 1, 1000)


@dataclass(frozen=True)
class LanguageSettings(LoopSettings):
    architecture: str = option(
        "plain",
        "The kind of a new model: the paper's, or one that also knows spelling, quoted text and "
        "many more faults.",
        choices=("plain", "english"),
    )
    width: int = option(512, "Width of the BiLSTM, both directions together.", 4, 4096)
    dropout: float = option(0.3, "Dropout of a new model.", 0, 0.95)
    slips: float = option(
        0.0,
        "Share of negatives with a word left out or echoed, not repeated or swapped.",
        0,
        1,
        stage="plain",
    )
    word_model: str = option(
        "sentence-transformers/all-MiniLM-L6-v2", "Source of word vectors: hub name or folder."
    )
    more_text: str = option(
        "", "Another data set or caption file, whose train split is added.", metavar="PATH"
    )
    drawings: int = option(0, "Add the sentences of this many drawn signs and charts.", 0, 10**5)
    leniency: float = option(0.0, "Added to each sentence's logit; more passes more.", -10, 10)


@dataclass(frozen=True)
class RelatednessSettings(LoopSettings):
    sentences: int = option(4, "Sentences taken from each photo's paragraph.", 1, 100)


@dataclass(frozen=True)
class LabelledSettings(LoopSettings):
    labels: str = option("", "Sentences labelled true or false of the photos: a JSON-lines file.")
    drawings: int = option(0, "Add this many drawn signs, charts and the like.", 0, 10**6)
    base: str = option(
        "HuggingFaceTB/SmolVLM-500M-Instruct", "The SmolVLM-family model: hub name or folder."
    )
    validation_images: int = option(500, "Validate on at most this many images.", 1, 10**6)


@dataclass(frozen=True)
class FeedbackSettings(LabelledSettings):
    rank: int = option(8, "Rank of the LoRA adapter.", 1, 256)
    paragraphs: int = option(3, "Paragraphs that are learnt for a photo in each epoch.", 1, 16)
    own: int = option(1, "How many of them are made of true and corrected sentences.", 0, 16)
    preference: float = option(1.0, "Weight of preferring a correction to its mistake.", 0, 100)


@dataclass(frozen=True)
class TruthSettings(LabelledSettings):
    width: int = option(64, "Width of the network over the frozen model's states.", 1, 4096)
    dropout: float = option(0.2, "Dropout of a new model.", 0, 0.95)
    words: float = option(
        1.0, "Weight of the loss on wrong words, beside that on sentences.", 0, 100
    )
    corrections: bool = option(False, "Also learn each correction, as a true sentence.")


TASKS: dict[str, type[LoopSettings]] = {
    "xe": XeSettings,
    "scst": ScstSettings,
    "language": LanguageSettings,
    "relatedness": RelatednessSettings,
    "feedback": FeedbackSettings,
    "truth": TruthSettings,
}

_LINEAR = {"schedule": "linear"}
_VLM_XE = _LINEAR | {
    "epochs": 3,
    "batch_size": 4,
    "dropout": 0.0,
    "clip": 1.0,
    "save_every": 20,
    "validation_images": 64,
}
_VLM_SCST = _LINEAR | {
    "epochs": 1,
    "batch_size": 1,
    "learning_rate": 2e-5,
    "baseline": "mean",
    "samples": 4,
    "max_tokens": 120,
    "save_every": 20,
    "validation_images": 64,
}
_RELATEDNESS = _LINEAR | {"epochs": 40, "batch_size": 32, "learning_rate": 0.05}
_ENGLISH = _LINEAR | {
    "epochs": 6,
    "batch_size": 32,
    "learning_rate": 6e-3,
    "weight_decay": 0.05,
    "clip": 1.0,
    "width": 192,
    "dropout": 0.1,
    "leniency": 0.7,
    "drawings": 110,
    "save_every": 1000,
}
_TRUTH = _LINEAR | {
    "epochs": 3,
    "batch_size": 4,
    "learning_rate": 1e-3,
    "weight_decay": 3.0,
    "clip": 1.0,
}
_FEEDBACK = _LINEAR | {
    "epochs": 1,
    "batch_size": 1,
    "learning_rate": 4e-4,
    "clip": 1.0,
    "save_every": 20,
}
_QUICK_VLM = {"epochs": 1, "validation_images": 4}

_PRESET_VALUES: dict[tuple[str, str], dict[str, dict[str, Any]]] = {
    ("xe", "updown"): {
        "small": _LINEAR
        | {
            "epochs": 12,
            "batch_size": 32,
            "learning_rate": 3e-3,
            "weight_decay": 0.1,
            "clip": 1.0,
            "width": 256,
            "dropout": 0.3,
            "min_count": 3,
            "tied": True,
        },
        "paper": {"rounded": True},
        "quick": {
            "epochs": 10,
            "batch_size": 16,
            "learning_rate": 5e-3,
            "width": 64,
            "dropout": 0.1,
            "min_count": 1,
            "tied": True,
        },
    },
    ("xe", "vlm"): {"small": _VLM_XE, "paper": _VLM_XE, "quick": _VLM_XE | _QUICK_VLM},
    ("scst", "updown"): {
        "small": _LINEAR
        | {
            "epochs": 1,
            "batch_size": 8,
            "learning_rate": 2e-4,
            "clip": 1.0,
            "baseline": "mean",
            "samples": 4,
            "temperature": 0.5,
            "xe_share": 0.015,
            "sigma": 7.0,
            "pace": True,
            "neighbours": 16,
            "max_tokens": 110,
        },
        "quick": {"epochs": 2, "learning_rate": 2e-4, "max_tokens": 80},
    },
    ("scst", "vlm"): {"small": _VLM_SCST, "paper": _VLM_SCST, "quick": _VLM_SCST | _QUICK_VLM},
    ("language", "plain"): {
        "small": _LINEAR
        | {
            "epochs": 10,
            "batch_size": 32,
            "learning_rate": 3e-3,
            "weight_decay": 0.05,
            "clip": 1.0,
            "dropout": 0.2,
            "slips": 0.2,
        },
        "paper": {"epochs": 30, "batch_size": 64, "learning_rate": 1e-3},
        "quick": {"epochs": 3, "batch_size": 32, "learning_rate": 5e-3, "width": 64},
    },
    ("language", "english"): {
        "small": _ENGLISH,
        "paper": _ENGLISH,
        "quick": {"epochs": 3, "batch_size": 32, "learning_rate": 5e-3, "width": 64},
    },
    ("truth", ""): {"small": _TRUTH, "paper": _TRUTH, "quick": _TRUTH | {"validation_images": 16}},
    ("feedback", ""): {"small": _FEEDBACK, "paper": _FEEDBACK, "quick": _FEEDBACK | _QUICK_VLM},
    ("relatedness", ""): {
        "small": _RELATEDNESS,
        "paper": _RELATEDNESS,
        "quick": _RELATEDNESS | {"sentences": 1},
    },
}


def architectures(task: str) -> tuple[str, ...]:
    """Those that the task trains, its default first; ("",) if it has only one."""
    return tuple(kind for name, kind in _PRESET_VALUES if name == task)


def preset_settings(task: str, preset: str, kind: str = "") -> LoopSettings:
    """`kind` is the architecture, or else the task's default. The classes' defaults are the papers'."""
    kind = kind if kind in architectures(task) else architectures(task)[0]
    chosen = {"architecture": kind} if "architecture" in TASKS[task].options() else {}
    return TASKS[task]().updated(_PRESET_VALUES[task, kind].get(preset, {}) | chosen)
