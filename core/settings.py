"""Every setting of captioning. A model's `config.json` may replace any of these defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.support import limits
from core.support.options import Options, option

DEFAULT_MODEL = "smolvlm"
FAST_MODEL = "updown"
METHODS = ("greedy", "sample", "beam", "select", "consensus")
SELECTORS = ("select", "consensus")
SEARCH_SETTINGS = (
    "alpha",
    "candidates",
    "temperature",
    "top_p",
    "seed",
    "beams",
    "min_tokens",
    "max_tokens",
)


@dataclass(frozen=True)
class Settings(Options):
    method: str = option("select", "How the paragraph is made.", choices=METHODS)

    alpha: float = option(
        2.0, "Trigram penalty: 0 is plain search, 10 all but blocks a repeat.", 0, 100
    )
    candidates: int = option(
        10, "Paragraphs sampled to choose sentences from.", 1, limits.CANDIDATES
    )
    temperature: float = option(1.0, "Lower samples are safer, higher ones more varied.", 0.01, 5)
    top_p: float = option(1.0, "Sample among the likeliest words up to this probability.", 0.01, 1)
    seed: int = option(0, "The same seed gives the same samples.", 0, 2**32 - 1)
    beams: int = option(3, "Width of beam search.", 1, 32)
    min_tokens: int = option(0, "A paragraph cannot end before this many tokens.", 0, 1000)
    max_tokens: int = option(175, "A paragraph is cut after this many tokens.", 1, 1000)

    threshold: float = option(
        2.25, "Selection adds a sentence only if it scores this much.", 0, 100
    )
    mml: float = option(3.0, "Minimum median length: LP marks down any shorter sentence.", 0, 100)
    ls: bool = option(True, "Use the language score.")
    ds: bool = option(True, "Use the dissimilarity score.")
    lp: bool = option(True, "Use the length penalty.")
    relatedness: float = option(
        0.0, "Weight w of RS, a sentence's fit to the photo; 0 is off.", 0, 10
    )
    ds_mode: str = option(
        "mean",
        "DS over the chosen sentences: the paper's mean, or the nearest.",
        choices=("mean", "min"),
    )
    pool: str = option(
        "position",
        "Who competes: one position's sentences, or all that remain.",
        choices=("position", "all"),
    )

    words: int = option(62, "Length that consensus aims for.", 1, 1000)
    min_ls: float = option(0.5, "Consensus leaves out sentences with a lower LS.", 0, 1)
    min_distance: float = option(
        0.9, "Consensus leaves out what is nearer than this WMD to a chosen sentence.", 0, 100
    )

    language: str = option("language", "The language discriminator: a name or a folder.")
    scorer: str = option("relatedness", "The relatedness scorer: a name or a folder.")
    vectors: str = option("", "A word2vec or GloVe file for WMD, in place of MiniLM's vectors.")
    solver: str = option(
        "exact",
        "WMD solver: exact on the CPU, or batched on the device.",
        choices=("exact", "batched"),
    )


def resolve(defaults: Mapping[str, Mapping[str, Any]], changes: Mapping[str, Any]) -> Settings:
    """A model's defaults for `all` methods, then those for the method in use, then the changes."""
    common = Settings().updated(defaults.get("all", {}))
    return common.updated(defaults.get(common.updated(changes).method, {})).updated(changes)
