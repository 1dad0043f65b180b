"""The tables and figures of Kanani et al., and what consensus adds to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from statistics import pstdev

from scipy.stats import ttest_1samp

from core.evaluation.scorer import Scores
from core.kernels.devices import pick_device
from core.models.checkpoint import load_model
from core.models.language import LanguageDiscriminator
from core.models.relatedness import RelatednessScorer
from core.papers import published
from core.papers.report import Section
from core.papers.study import FULL, Study, beside, columns, gaps, greedy
from core.settings import Settings
from core.training.language import hard_accuracy, usable_sentences
from core.training.relatedness import make_trials, preferences

THRESHOLDS = [quarter / 4 for quarter in range(2, 17)]
SAMPLER = "scst-plain"


def _paper(study: Study) -> Settings:
    return Settings(method="select", alpha=0, language=study.models["language"])


def _discriminator(study: Study) -> LanguageDiscriminator:
    return load_model(study.models["language"], LanguageDiscriminator, pick_device(study.device))


def discriminator_curve(study: Study) -> Section:
    model, sentences = _discriminator(study), usable_sentences(study.dataset.split("test"))
    note = (
        "Accuracy on the validation split, up to the epoch that was kept. On the test split's "
        f"{len(sentences)} sentences and a copy of each with one repeat or one swap, it is "
        f"{hard_accuracy(model, sentences)['accuracy']:.2f}%; the paper has {published.DISCRIMINATOR_ACCURACY}%."
    )
    rows = [
        {"Epoch": round(entry["epoch"]), "Accuracy": entry["accuracy"]} for entry in model.history
    ]
    return Section("Kanani et al., Fig. 2", note, rows, ["Epoch", "Accuracy"])


def table_ii(study: Study) -> Section:
    probes = published.GOOD_SENTENCES | published.BAD_SENTENCES
    scores = dict(zip(probes, _discriminator(study).rate(list(probes)), strict=True))
    pairs = [
        scores[good] > scores[bad]
        for good in published.GOOD_SENTENCES
        for bad in published.BAD_SENTENCES
    ]
    rows = [
        {
            "Sentence": text,
            "Kind": "good" if text in published.GOOD_SENTENCES else "bad",
            "LS": scores[text],
            "Paper's LS": paper,
        }
        for text, paper in probes.items()
    ]
    return Section(
        "Kanani et al., Table II",
        f"A good sentence ranks above a bad one in {sum(pairs)} of the {len(pairs)} pairs.",
        rows,
    )


def table_iv(study: Study) -> Section:
    names = {
        "Words": "words_per_paragraph",
        "Unique per paragraph": "unique_words_per_paragraph",
        "Unique in all": "unique_words",
    }
    systems = {"SCST": greedy(0), "Selection": _paper(study)}
    rows = [
        {"System": name}
        | columns(study.one(SAMPLER, settings), names)
        | beside(published.TABLE_IV[name], [n.lower() for n in names])
        for name, settings in systems.items()
    ]
    note = "Test split. As in the paper, the sampler is the SCST model without the penalty, at temperature 1."
    return Section("Kanani et al., Table IV", note, rows)


def _threshold_sweep(study: Study, settings: Settings) -> list[Scores]:
    return study.sweep(SAMPLER, "val", [replace(settings, threshold=value) for value in THRESHOLDS])


def table_v(study: Study) -> Section:
    variants = []
    for terms in published.TABLE_V:
        settings = replace(_paper(study), ls="LS" in terms, ds="DS" in terms, lp="LP" in terms)
        meteor = [scores.summary()["METEOR"] for scores in _threshold_sweep(study, settings)]
        variants.append(replace(settings, threshold=max(zip(meteor, THRESHOLDS, strict=True))[1]))
    rows = [
        {"Terms": terms, "Threshold": settings.threshold}
        | columns(scores)
        | {"Paper's METEOR": paper}
        for (terms, paper), settings, scores in zip(
            published.TABLE_V.items(), variants, study.sweep(SAMPLER, "test", variants), strict=True
        )
    ]
    note = "Test split. Each row has the highest threshold that gives its best METEOR on the validation split."
    return Section("Kanani et al., Table V", note, rows)


def figure_7(study: Study) -> Section:
    sweep = zip(THRESHOLDS, _threshold_sweep(study, _paper(study)), strict=True)
    rows = [{"Threshold": value} | columns(scores) for value, scores in sweep]
    note = "Validation split. In the paper, METEOR is level from 0.5 to 2.25, and then falls."
    return Section("Kanani et al., Fig. 7", note, rows, ["Threshold", "METEOR", "CIDEr", "BLEU-4"])


def table_vi(study: Study) -> Section:
    baseline = columns(study.one(SAMPLER, greedy(0)))["METEOR"]
    rows = [
        {"Seed": seed}
        | columns(study.one(SAMPLER, replace(_paper(study), seed=seed)))
        | beside(paper, ("SCST", "selection"))
        for seed, paper in enumerate(published.TABLE_VI)
    ]
    meteor = [row["METEOR"] for row in rows]
    test = (
        f"p = {ttest_1samp(meteor, baseline).pvalue:.1g}"
        if pstdev(meteor)
        else "no p, as the runs are equal"
    )
    note = (
        "Selection on the test split. Greedy search has no seed, "
        "so a one-sample t-test compares these with its METEOR, "
        f"{baseline:.2f}: {test}. Like the paper's test, it measures the sampler's noise and not that of the images."
    )
    return Section("Kanani et al., Table VI", note, rows)


def own_selection(study: Study) -> Section:
    settings = study.pipeline("scst").settings(method="select", language=study.models["language"])
    systems = {"Greedy, α = 2": greedy(2), "Selection": settings}
    rows = [
        {"Method": name} | columns(study.one("scst", own), FULL) for name, own in systems.items()
    ]
    note = (
        f"Test split, with the model's own defaults: α = {settings.alpha:g}, "
        f"temperature {settings.temperature:g}, threshold {settings.threshold:g}."
    )
    return Section("Both papers together: selection from SCST + penalty", note, rows)


def relatedness(study: Study, name: str) -> list[Section]:
    scorer = load_model(name, RelatednessScorer, pick_device(study.device))
    trials = make_trials(scorer, study.dataset, "test", 2, study.progress)
    if trials is None:
        return []
    rows = [
        {
            "Against": kind,
            "Pairs": trials.kinds.count(kind) or len(trials.kinds),
            "Preferred, %": share,
        }
        for kind, share in preferences(scorer, trials).items()
    ]
    note = (
        "How often RS prefers a true sentence to its twin with one word changed by rule, and its "
        "own photo to another. Up to two sentences of each test paragraph."
    )
    return [Section("Relatedness", note, rows)]


def consensus_terms(study: Study, rival: Mapping[str, str] | None) -> list[Section]:
    pipeline = study.pipeline("consensus")
    full = pipeline.settings(method="consensus", language=study.models["language"])
    variants = {
        "Consensus": full,
        "without RS": replace(full, relatedness=0),
        "without LS": replace(full, ls=False),
        "without WMD": replace(full, ds=False),
        "without RS, LS and WMD": replace(full, relatedness=0, ls=False, ds=False),
        "The paper's selection, same samples": replace(full, method="select", relatedness=0),
    }
    scores = dict(
        zip(variants, study.sweep("consensus", "test", list(variants.values())), strict=True)
    )
    scores["Greedy search"] = study.one("consensus", pipeline.settings(method="greedy"))
    if rival:
        scores["The rival"] = study.score(
            {image: rival[image] for image in study.references("test")}
        )
    rows = [{"System": name} | columns(own, FULL) for name, own in scores.items()]
    paired = [
        {"Consensus against": name} | gaps(scores["Consensus"], own)
        for name, own in list(scores.items())[1:]
    ]
    return [
        Section(
            "Consensus, and what each term adds", "Test split, with the model's own defaults.", rows
        ),
        Section(
            "Paired differences of consensus", "With 95% bootstrap intervals over images.", paired
        ),
        *(relatedness(study, full.scorer) if full.relatedness else []),
    ]
