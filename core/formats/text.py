"""Words and sentences of English text as people type it, and back to text as people write it."""

from __future__ import annotations

import hashlib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

T = TypeVar("T")

# After "St." or "W." only one of these words shows that a sentence has ended.
_OPENERS = frozenset("A An The There It Its He She They His Her Their This These Two Some".split())
# After these, a sentence goes on unless a capital follows.
_SHORT = frozenset("approx ave blvd etc ft lbs no oz rd vs".split())
# Where a space is missing: between two words, but not in an address; or before a known opener.
_RUN_ON = re.compile(
    r"(?<=[^\W\d_]{2}[.!?])(?<!www\.)(?!(?i:com|org|net|edu|gov|jpe?g|png|html?|pdf|co\.uk)\b|(?<=\.co\.)uk\b)"
    r"(?=[^\W\d_]{2}|[AI]\s)"
    rf"|(?:(?<=[\d) ][.!?])|(?<=\w[.!?][\"”]))(?=(?:{'|'.join(sorted(_OPENERS))})\s)"
)
_FINISHED = re.compile(r"[.!?…][\"'”’)\]]*$")
_ATTACHED = re.compile(r" (?=[,;:!?%)]|\.(?!\d)|(?:'(?:s|re|ve|m|ll|d)|n't)\b)|(?<=\() ")
# spaCy peels punctuation off a run without spaces in quadratic time. No word is this long.
_LONG_RUN = re.compile(r"(?<!\S)\S{201,}")
_lock = threading.Lock()


@cache
def _english() -> Any:
    import spacy
    from spacy.lang.char_classes import HYPHENS
    from spacy.util import compile_infix_regex

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    infixes = [rule for rule in nlp.Defaults.infixes or () if HYPHENS not in rule]
    tokenizer: Any = nlp.tokenizer  # "t-shirt" stays one word, as it does in the metrics
    tokenizer.infix_finditer = compile_infix_regex(infixes).finditer
    return nlp


def clean(text: str) -> str:
    """One line, single spaces, and the space that typists leave out after a full stop."""
    text = re.sub(r"[\x00-\x1f\x7f\ufeff\u200b\ud800-\udfff]", " ", text)
    return " ".join(_RUN_ON.sub(" ", unicodedata.normalize("NFC", text)).split())


def fingerprint(text: str) -> str:
    """A short hash that ignores case, spacing and punctuation."""
    return hashlib.sha256(re.sub(r"[\W_]", "", text.lower()).encode()).hexdigest()[:12]


def is_word(token: str) -> bool:
    return any(character.isalnum() for character in token)


@cache
def stop_words() -> frozenset[str]:
    """Function words. spaCy also lists numbers and places, which do describe a photo."""
    telling = "two three four five six eight nine ten twelve top bottom front back side empty full"
    return frozenset(_english().Defaults.stop_words) - frozenset(telling.split())


@lru_cache(maxsize=2**15)
def tokens(text: str) -> tuple[str, ...]:
    """Lower-case words and punctuation."""
    line = _LONG_RUN.sub(lambda run: re.sub(r".{50}", r"\g<0> ", run[0]).strip(), clean(text))
    with _lock:
        return tuple(token.lower_ for token in _english().tokenizer(line.replace("’", "'")))


def words(text: str) -> tuple[str, ...]:
    return tuple(filter(is_word, tokens(text)))


def _ends_of(run: str, kept: int = 20) -> str:
    middle = len(run) - 2 * kept
    return run[:kept] + (("x" * 49 + " ") * (middle // 50)).ljust(middle, "x") + run[-kept:]


def _opens(token: Any) -> bool:
    """Whether a spaCy token starts a sentence."""
    if token.i == 0:
        return True
    if token.is_sent_start:
        before = token.doc[max(token.i - 2, 0) : token.i].text.lower()
        return token.text[0].isupper() or before.removesuffix(".") not in _SHORT
    return token.text in _OPENERS and token.nbor(-1).text.endswith(".")


@lru_cache(maxsize=2**12)
def sentences(text: str) -> tuple[str, ...]:
    """The sentences that hold at least one word."""
    line = clean(text)
    with _lock:  # a long run keeps its ends and its length, which are all that matter here
        doc = _english()(_LONG_RUN.sub(lambda run: _ends_of(run[0]), line))
    starts = [token.idx for token in doc if _opens(token)]
    # spaCy gives an opening quote or bracket to the sentence before.
    starts = [at - 1 if line[max(at - 2, 0) : at] in (' "', " (", " “") else at for at in starts]
    parts = [
        line[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]
    return tuple(filter(is_word, parts))


def model_words(text: str) -> list[str]:
    """Words, commas and full stops: a model would leave quotes and brackets unpaired."""
    kept: list[str] = []
    for sentence in sentences(text):
        kept += [*(token for token in tokens(sentence) if is_word(token) or token == ","), "."]
    return kept


def as_sentence(text: str) -> str:
    """With a capital, a full stop, and no space before punctuation."""
    text = _ATTACHED.sub("", " ".join(text.split())).lstrip(",;:!? ").rstrip(",;: ")
    text = re.sub(r"(?<!\.)\.\.$", ".", text)
    text = re.sub(r"^\W*\w(?![A-Z])", lambda start: start[0].upper(), text)  # but "iPhone"
    return text if _FINISHED.search(text) else text + "."


def as_paragraph(text: str) -> str:
    """Tidy a model's output. A half sentence at the end goes, unless it is all there is."""
    parts = sentences(text)
    if len(parts) > 1 and not _FINISHED.search(parts[-1]):
        parts = parts[:-1]
    return " ".join(map(as_sentence, parts))


def is_finished(text: str) -> bool:
    """Whether it ends as a sentence does."""
    return bool(_FINISHED.search(text))


def ngrams(items: Sequence[T], n: int) -> list[tuple[T, ...]]:
    return list(zip(*(items[start:] for start in range(n)), strict=False))


def ngram_counts(items: Sequence[T], longest: int = 4) -> Counter[tuple[T, ...]]:
    return Counter(gram for n in range(1, longest + 1) for gram in ngrams(items, n))


def repeated_trigrams(items: Sequence[str]) -> int:
    trigrams = ngrams(items, 3)
    return len(trigrams) - len(set(trigrams))
