"""How a selector registers, and which settings a method reads."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from core.selection.contest import conclude
from core.selection.pool import Pool, Sentence
from core.selection.results import Selection
from core.selection.terms import COSTS, TERMS, F, terms_in_use
from core.settings import FINISH, METHODS, SAMPLING, SELECTORS, SOURCE, Method, Settings
from core.support.errors import ParacapError, SettingError
from core.support.plugins import code_digest, failure, summary_of


def register_selector(
    name: str,
    *,
    label: str = "",
    help: str = "",
    settings: Sequence[str] = (),
    terms: Sequence[str] = (),
    defaults: Mapping[str, Any] | None = None,
    formula: str = "",
    cost: str = "cheap",
) -> Callable[[F], F]:
    """Decorates `function(pool, settings)`, which returns some of `pool.sentences`, in order.

    It may return a second value, a mapping from any sentence to why it won or lost. The built-in
    selectors return a whole `Selection`, with the rivals of each step.
    """
    if name == "all" or (name in METHODS and name not in SELECTORS):
        raise SettingError(f"a selector cannot be named {name!r}")
    if cost not in COSTS:
        raise SettingError(f"the selector {name} needs a cost: {' or '.join(COSTS)}")
    Settings.checked(dict.fromkeys(settings) | dict(defaults or {}))
    switches = filter(None, (TERMS.named(term).switch for term in terms))
    read = (*SAMPLING, "candidates", *settings, *switches, *(defaults or ()), "terms")

    def register(function: F) -> F:
        def choose(pool: Pool, settings: Settings) -> Selection:
            try:
                result = function(pool, settings)
            except Exception as error:
                if isinstance(error, ParacapError) or function.__module__.startswith("core."):
                    raise
                raise ParacapError(f"the selector {name} failed ({failure(error)})") from error
            return result if isinstance(result, Selection) else _explained(result, pool, settings)

        about, own = help or summary_of(function), dict(defaults or {})
        method = Method(name, label or name, about, read, own, cost, tuple(terms), formula, choose)
        SELECTORS.add(name, replace(method, version=code_digest(function)), function)
        return function

    return register


def _explained(result: Any, pool: Pool, settings: Settings) -> Selection:
    """A selection of one step, from a list of sentences."""
    has_reasons = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
    chosen = result[0] if has_reasons else result
    reasons: Mapping[Sentence, object] = result[1] if has_reasons else {}
    places = {sentence: place for place, sentence in enumerate(pool.sentences)}
    if not isinstance(chosen, Sequence) or not all(
        isinstance(sentence, Sentence) and sentence in places for sentence in chosen
    ):
        raise ParacapError(
            f"the selector {settings.method} must return a list of some of pool.sentences"
        )
    order = list(dict.fromkeys(places[sentence] for sentence in chosen))
    known = {
        term.name: pool.ratings(term.name)
        for term in terms_in_use(settings)
        if term.rate and term.name != "ls"
    }
    rows = {}
    for sentence, place in places.items():
        usual = f"{'Chosen' if place in order else 'Passed over'} by {settings.method}."
        rows[place] = replace(
            pool.row(place, None, **{name: ratings[place] for name, ratings in known.items()}),
            selected=place in order,
            verdict=str(reasons.get(sentence, usual)),
        )
    return conclude([rows], order)


def settings_read(method: str, source: Collection[str] | None = None) -> list[str]:
    """The settings that can act with this method, in their order.

    `source` holds the settings of candidates that the model reads, if it does not read them all.
    """
    declared = METHODS[method]
    read = {*declared.settings, *(name for term in declared.terms for name in TERMS[term].settings)}
    return [
        name
        for name, option in Settings.options().items()
        if name == "method"
        or option.stage == FINISH
        or (name in read and (source is None or option.stage != SOURCE or name in source))
    ]


def without_effect(
    settings: Settings, names: Collection[str], model: str, source: Collection[str]
) -> list[str]:
    """A warning for each of these settings that nothing reads."""
    by_terms = {name for term in terms_in_use(settings) for name in term.settings}
    by_method, by_both = settings_read(settings.method), settings_read(settings.method, source)
    warnings = []
    for name, option in Settings.options().items():
        if name not in names or name in by_terms:
            continue
        if name not in by_method:
            readers = [method for method in METHODS if name in settings_read(method)]
            hint = f"; it acts in {', '.join(readers)}" if readers else ""
            warnings.append(f"{name} has no effect with the method {settings.method}{hint}")
        elif name not in by_both:
            warnings.append(
                f"{'alpha (α)' if name == 'alpha' else name} has no effect with {model}"
            )
        elif option.only_with and not getattr(settings, option.only_with):
            warnings.append(f"{name} has no effect while {option.only_with} is off")
    return warnings
