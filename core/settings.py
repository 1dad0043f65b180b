"""Every setting of captioning. A model's `config.json` may replace any of these defaults."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from core.support import limits
from core.support.errors import SettingError
from core.support.options import Options, Weights, option
from core.support.registry import Registry

DEFAULT_MODEL = "brief"
FAST_MODEL = "updown-brief"

# The stages: a source writes candidates, a selector chooses among them, and the text is finished.
SOURCE, SELECTOR, FINISH = "source", "selector", "finish"


@dataclass(frozen=True)
class Method:
    """A way to make the paragraph: a plain search, or a selector among sampled candidates."""

    name: str
    label: str
    help: str
    settings: tuple[str, ...]  # those that it reads, apart from its terms' own
    defaults: Mapping[str, Any] = field(default_factory=dict)
    cost: str = "cheap"  # or costly
    terms: tuple[str, ...] = ()  # those that a selector computes by itself
    formula: str = ""  # its score, in words
    choose: Callable[..., Any] | None = None
    version: str = ""  # of its code, for journals


_WRITING = ("alpha", "min_tokens", "max_tokens", "prompt", "start_with", "ban")
SAMPLING = (*_WRITING, "temperature", "top_p", "seed")
_SEARCHES = (
    Method("greedy", "Greedy", "The likeliest word at each step.", _WRITING),
    Method("sample", "Sample", "One sampled paragraph.", SAMPLING),
    Method("beam", "Beam", "The likeliest paragraph of a beam search.", (*_WRITING, "beams")),
)
SELECTORS: Registry[Method] = Registry("selector")  # filled by `core.register_selector`
METHODS: Mapping[str, Method] = ChainMap(SELECTORS, {one.name: one for one in _SEARCHES})  # type: ignore[arg-type]

FIRST_SETTINGS = """method alpha candidates temperature top_p seed beams min_tokens max_tokens
threshold mml ls ds lp relatedness ds_mode pool words min_ls min_distance language scorer vectors
solver""".split()


@dataclass(frozen=True)
class Settings(Options):
    """A new setting goes last, since callers may give these by position."""

    method: str = option("select", "How the paragraph is made.", choices=METHODS, http=True)

    alpha: float = option(
        2.0,
        "Trigram penalty: 0 is plain search, 10 all but blocks a repeat.",
        0,
        100,
        stage=SOURCE,
        label="α (trigram penalty)",
        slider=(0.0, 10.0, 0.25),
        http=True,
    )
    candidates: int = option(
        10,
        "Paragraphs sampled to choose sentences from.",
        1,
        limits.CANDIDATES,
        stage=SOURCE,
        slider=(1, 30, 1),
        http=True,
    )
    temperature: float = option(
        1.0,
        "Lower samples are safer, higher ones more varied.",
        0.01,
        5,
        stage=SOURCE,
        slider=(0.1, 1.5, 0.05),
        http=True,
    )
    top_p: float = option(
        1.0,
        "Sample among the likeliest words up to this probability.",
        0.01,
        1,
        stage=SOURCE,
        http=True,
    )
    seed: int = option(
        0, "The same seed gives the same samples.", 0, 2**32 - 1, stage=SOURCE, http=True
    )
    beams: int = option(3, "Width of beam search.", 1, 32, stage=SOURCE, http=True)
    min_tokens: int = option(
        0, "A paragraph cannot end before this many tokens.", 0, 1000, stage=SOURCE, http=True
    )
    max_tokens: int = option(
        175, "A paragraph is cut after this many tokens.", 1, 1000, stage=SOURCE, http=True
    )

    threshold: float = option(
        2.25,
        "Selection adds a sentence only if it scores this much.",
        0,
        100,
        stage=SELECTOR,
        slider=(0.0, 5.0, 0.05),
        http=True,
    )
    mml: float = option(
        3.0,
        "Minimum median length: LP marks down any shorter sentence.",
        0,
        100,
        stage=SELECTOR,
        label="MML",
        slider=(0.0, 30.0, 1.0),
        only_with="lp",
        http=True,
    )
    ls: bool = option(True, "Use the language score.", stage=SELECTOR, label="LS", http=True)
    ds: bool = option(True, "Use the dissimilarity score.", stage=SELECTOR, label="DS", http=True)
    lp: bool = option(True, "Use the length penalty.", stage=SELECTOR, label="LP", http=True)
    relatedness: float = option(
        0.0,
        "Weight w of RS, a sentence's fit to the photo; 0 is off.",
        0,
        10,
        stage=SELECTOR,
        label="Relatedness weight",
        slider=(0.0, 3.0, 0.25),
        http=True,
    )
    ds_mode: str = option(
        "mean",
        "DS over the chosen sentences: the paper's mean, or the nearest.",
        stage=SELECTOR,
        choices=("mean", "min"),
        only_with="ds",
        http=True,
    )
    pool: str = option(
        "position",
        "Who competes: one position's sentences, or all that remain.",
        stage=SELECTOR,
        choices=("position", "all"),
        http=True,
    )

    words: int = option(
        62,
        "The most words that checked writes, and the length that consensus aims for.",
        1,
        1000,
        stage=SELECTOR,
        label="Length in words",
        slider=(10, 150, 1),
        http=True,
    )
    min_ls: float = option(
        0.5, "Leave out sentences with a lower LS.", 0, 1, stage=SELECTOR, only_with="ls", http=True
    )
    min_distance: float = option(
        0.9,
        "Leave out what is nearer than this WMD to a chosen sentence.",
        0,
        100,
        stage=SELECTOR,
        only_with="ds",
        http=True,
    )

    language: str = option(
        "language",
        "The language discriminator: a name or a folder.",
        stage=SELECTOR,
        only_with="ls",
    )
    scorer: str = option(
        "relatedness", "The relatedness scorer: a name or a folder.", stage=SELECTOR
    )
    vectors: str = option(
        "",
        "A word2vec or GloVe file for WMD, in place of MiniLM's vectors.",
        stage=SELECTOR,
        only_with="ds",
    )
    solver: str = option(
        "exact",
        "WMD solver: exact on the CPU, or batched on the device.",
        stage=SELECTOR,
        choices=("exact", "batched"),
        only_with="ds",
        http=True,
    )

    prompt: str = option(
        "",
        "The instruction, for models that take one.",
        stage=SOURCE,
        high=4000,
        metavar="TEXT",
        http=True,
    )
    start_with: str = option(
        "",
        "The model goes on from these words.",
        stage=SOURCE,
        high=1000,
        metavar="TEXT",
        http=True,
    )
    ban: tuple[str, ...] = option(
        (),
        "A word that is never written, in any letter case.",
        stage=SOURCE,
        high=4000,
        label="Banned words",
        metavar="WORD",
        http=True,
    )
    max_chars: int = option(
        0,
        "Keep the best whole sentences that fit, with prefix and suffix; 125 gives alt text, 0 is off.",
        0,
        100_000,
        stage=FINISH,
        label="Most characters",
        http=True,
    )
    prefix: str = option(
        "",
        "Fixed text before the paragraph, such as a trigger word.",
        stage=FINISH,
        high=1000,
        metavar="TEXT",
        http=True,
    )
    suffix: str = option(
        "", "Fixed text after the paragraph.", stage=FINISH, high=1000, metavar="TEXT", http=True
    )
    terms: Mapping[str, float] = option(
        Weights(),
        "Multiply a term into each sentence's score, with this exponent.",
        0,
        10,
        stage=SELECTOR,
        metavar="NAME=N",
        slider=(0.0, 3.0, 0.25),
        http=True,
    )
    checker: str = option(
        "truth",
        "The truth check: a name or a folder, or hf:NAME or openai:NAME to ask a model yes or no.",
        stage=SELECTOR,
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.room is not None and self.room < max(len(self.start_with.strip()), 1):
            raise SettingError(
                f"max_chars, {self.max_chars}, leaves no room beside prefix, start_with and suffix"
            )

    @property
    def frame(self) -> tuple[str, str]:
        """The prefix and the suffix, each with a space towards the paragraph where it lacks one."""
        before, after = self.prefix, self.suffix
        before += " " if before[-1:].strip() else ""
        is_joined = not after[:1].strip() or after[0] in ",;:"
        return before, after if is_joined else " " + after

    @property
    def room(self) -> int | None:
        """How many characters `max_chars` leaves for the paragraph itself."""
        return self.max_chars - sum(map(len, self.frame)) if self.max_chars else None

    @property
    def identity(self) -> str:
        """Names journals on disk. A setting added since the first release shows only once changed."""
        shown = [
            f"{name}={getattr(self, name)!r}"
            for name, spec in self.options().items()
            if name in FIRST_SETTINGS or getattr(self, name) != spec.default
        ]
        return f"Settings({', '.join(shown)})"


SEARCH_SETTINGS = tuple(name for name, one in Settings.options().items() if one.stage == SOURCE)


def resolve(defaults: Mapping[str, Mapping[str, Any]], changes: Mapping[str, Any]) -> Settings:
    """A model's defaults for `all` methods, the method's own, the model's for it, then the changes."""
    common = Settings().updated(defaults.get("all", {}))
    method = common.updated({"method": changes.get("method")}).method
    return (
        common.updated(METHODS[method].defaults).updated(defaults.get(method, {})).updated(changes)
    )
