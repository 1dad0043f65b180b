"""The tables of Melas-Kyriazi et al., and the yardsticks that both papers lack."""

from __future__ import annotations

from collections.abc import Mapping

from core.papers import published
from core.papers.report import Section
from core.papers.study import FULL, Study, beside, columns, gaps, greedy

SYSTEMS = {
    "XE": ("xe", 0),
    "XE + penalty": ("xe", 2),
    "SCST": ("scst-plain", 0),
    "SCST + penalty": ("scst", 2),
}
GENERIC = (
    "A man is standing in front of a building. He is wearing a white shirt and black pants. There "
    "is a woman sitting next to him. There are trees in the background. The sky is blue with white "
    "clouds. The grass on the ground is green. There is a brown table on the side of the picture."
)


def table_1(study: Study) -> Section:
    rows = [
        {"System": name} | columns(study.one(role, greedy(alpha))) | beside(published.TABLE_1[name])
        for name, (role, alpha) in SYSTEMS.items()
    ]
    return Section(
        "Melas-Kyriazi et al., Table 1",
        "Greedy search on the test split; the penalty is α = 2.",
        rows,
    )


def gains(study: Study) -> Section:
    scores = {name: study.one(role, greedy(alpha)) for name, (role, alpha) in SYSTEMS.items()}
    scores["SCST, with the penalty only in search"] = study.one("scst-plain", greedy(2))
    pairs = [
        ("XE + penalty", "XE"),
        ("SCST", "XE"),
        ("SCST + penalty", "XE + penalty"),
        ("SCST + penalty", "SCST, with the penalty only in search"),
    ]
    rows = [
        {"System": one, "Against": other} | gaps(scores[one], scores[other]) for one, other in pairs
    ]
    return Section(
        "Paired differences in Table 1",
        "Test split, with 95% bootstrap intervals over images.",
        rows,
    )


def table_2(study: Study) -> Section:
    retrained = "scst-10" in study.models
    rows = [
        {"α": alpha}
        | columns(study.one(f"scst-{alpha:g}" if retrained else "scst", greedy(alpha), "val"))
        | beside(paper)
        for alpha, paper in published.TABLE_2.items()
    ]
    note = (
        "Validation split. One SCST model was trained for each α, as in the paper."
        if retrained
        else "Validation split. α varies in decoding only, with the one model that was trained at "
        "α = 2. The paper trained a model for each α, which is another experiment."
    )
    return Section(
        "Melas-Kyriazi et al., Table 2",
        note,
        rows,
        ["α", "METEOR", "CIDEr", "BLEU-4", "Paper's METEOR", "Paper's CIDEr"],
    )


def table_3(study: Study) -> Section:
    names = {"Repeated": "repeated_trigrams", "Shared": "shared_trigrams"}
    rows = [
        {"System": name}
        | columns(study.one(SYSTEMS[name][0], greedy(SYSTEMS[name][1]), "val"), names)
        | beside(paper, ("repeated", "shared"))
        for name, paper in published.TABLE_3.items()
    ]
    note = "Validation split. Trigrams that a paragraph repeats, and distinct ones that it shares with the reference."
    return Section("Melas-Kyriazi et al., Table 3", note, rows)


def yardsticks(study: Study) -> Section:
    references = study.references("test")
    people = columns(study.score({image: texts[0] for image, texts in references.items()}), FULL)
    rows = [
        {"System": "The references"} | people | dict.fromkeys(("METEOR", "CIDEr", "BLEU-4")),
        {"System": "One generic paragraph"}
        | columns(study.score(dict.fromkeys(references, GENERIC)), FULL),
    ]
    for name in ("XE + penalty", "SCST + penalty"):
        [own] = study.captions(SYSTEMS[name][0], "test", [greedy(2)])
        images = list(own)
        swapped = {image: own[images[index - 1]] for index, image in enumerate(images)}
        rows.append({"System": f"{name}, photos swapped"} | columns(study.score(swapped), FULL))
    note = (
        "Test split. The generic paragraph is the same for every "
        "image. Swapped gives each image its neighbour's photo."
    )
    return Section("Yardsticks", note, rows)


def against_rival(study: Study, rival: Mapping[str, str]) -> Section:
    theirs = study.score({image: rival[image] for image in study.references("test")})
    rows = [
        {"System": "The rival"} | columns(theirs),
        {"System": "SCST + penalty, less the rival"} | gaps(study.one("scst", greedy(2)), theirs),
    ]
    return Section(
        "Against the rival",
        "Test split, with paired 95% bootstrap intervals.",
        [{k: f"{v:.2f}" if isinstance(v, float) else v for k, v in row.items()} for row in rows],
    )
