import json
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor

from core.evaluation import java, significance
from core.evaluation.cider import CiderD
from core.evaluation.evaluate import as_predictions, as_references, evaluate_systems
from core.evaluation.scorer import Scorer
from core.formats.tables import read_captions
from core.support.errors import ParacapError
from tests.support import SHARED, needs_shared

REFERENCES = {
    "1": ["a dog runs on the green grass", "the puppy is running"],
    "2": ["two men sit at a wooden table"],
    "3": ["a café by the sea"],
}
PREDICTIONS = {
    "1": "a dog is running on grass a dog is running",
    "2": "two men sit at a wooden table",
    "3": "the ocean",
}
TEXT = st.lists(st.sampled_from("abcde"), max_size=25)


@given(
    st.lists(
        st.tuples(TEXT, st.lists(TEXT.filter(len), min_size=1, max_size=3)), min_size=1, max_size=5
    )
)
def test_the_reward_equals_pycocoevalcaps_cider(images):
    ours = CiderD([references for _, references in images])
    truth = {i: [" ".join(text) for text in references] for i, (_, references) in enumerate(images)}
    theirs = Cider().compute_score(
        truth, {i: [" ".join(text)] for i, (text, _) in enumerate(images)}
    )[1]
    np.testing.assert_allclose(
        [ours.score(text, [i]) for i, (text, _) in enumerate(images)], theirs, atol=1e-9
    )


def test_summed_statistics_give_pycocoevalcaps_meteor_and_bleu(scorer):
    scores, theirs = (
        scorer.score(PREDICTIONS, REFERENCES),
        {i: [text] for i, text in PREDICTIONS.items()},
    )
    meteor, each = Meteor().compute_score(REFERENCES, theirs)
    summary = scores.summary()
    assert summary["METEOR"] == pytest.approx(100 * meteor)
    assert [row["METEOR"] / 100 for row in scores.per_image()] == pytest.approx(each)
    assert [summary[f"BLEU-{n}"] / 100 for n in (1, 2, 3, 4)] == pytest.approx(
        Bleu().compute_score(REFERENCES, theirs)[0]
    )
    diversity = (
        "words_per_paragraph",
        "repeated_trigrams",
        "shared_trigrams",
        "unique_words",
        "unique_words_per_paragraph",
    )
    assert [summary[name] for name in diversity] == pytest.approx(
        [19 / 3, 2 / 3, 5 / 3, 14, 15 / 3]
    )


@needs_shared
@pytest.mark.parametrize("name", ["cross-entropy.json", "strong.json"])
def test_the_published_scores_come_out(scorer, name):
    folder = SHARED / "data" / "published-outputs"
    references = as_references(read_captions(folder / "references.json"))
    summary = scorer.score(as_predictions(read_captions(folder / name), name), references).summary()
    expected = json.loads((folder / "scores.json").read_text())[name]
    assert {metric: summary[metric] for metric in expected} == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("gap", ["\n", "\r\n", " ||| ", "\u2028", "\x0c", "\x85"])
def test_line_breaks_and_bars_shift_nothing(scorer, gap):
    predictions = {image: text.replace(" ", gap, 1) for image, text in PREDICTIONS.items()}
    references = {
        image: [text.replace(" ", gap, 1) for text in texts] for image, texts in REFERENCES.items()
    }
    assert (
        scorer.score(predictions, references).summary()
        == scorer.score(PREDICTIONS, REFERENCES).summary()
    )


def test_a_german_java_and_an_awkward_install_path_change_nothing(scorer, tmp_path, monkeypatch):
    expected = scorer.score(PREDICTIONS, REFERENCES).summary()
    for name in ("TOKENIZER_JAR", "METEOR_JAR"):
        folder = shutil.copytree(getattr(java, name).parent, tmp_path / "my programs" / name)
        monkeypatch.setattr(java, name, folder / getattr(java, name).name)
    written = {folder: folder.stat().st_mtime_ns for folder in (tmp_path / "my programs").iterdir()}
    monkeypatch.setenv(
        "JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE -Dfile.encoding=Cp1252"
    )
    assert Scorer().score(PREDICTIONS, REFERENCES).summary() == expected
    assert written == {folder: folder.stat().st_mtime_ns for folder in written}


@pytest.mark.parametrize(
    ("program", "cause"), [("pass", "died"), ("import time; time.sleep(60)", "no answer")]
)
def test_a_meteor_that_dies_or_stalls_is_an_error(monkeypatch, program, cause):
    monkeypatch.setattr(java, "_JAVA", [sys.executable, "-c", program])
    monkeypatch.setattr(java, "TIMEOUT", 60 if cause == "died" else 0.5)
    with pytest.raises(ParacapError, match=cause):
        java.Meteor().statistics("a " * 100_000, ["b"])  # more than a pipe holds


def test_without_java_the_rest_is_given(monkeypatch):
    monkeypatch.setenv("PATH", "")
    summary = evaluate_systems({"a": PREDICTIONS}, REFERENCES, Scorer()).summary("a")
    assert summary["METEOR"] is None
    assert summary["CIDEr"] > 0
    assert "Install a Java" in summary["warnings"][0]


def test_missing_extra_empty_and_single_images_are_explained(scorer):
    summary = evaluate_systems({"a": {"1": "", "9": "x"}}, REFERENCES, scorer).summary("a")
    assert (summary["images"], summary["METEOR"], summary["CIDEr"]) == (1, 0, 0)
    for part in (
        "no prediction and are left out: 2, 3",
        "no reference and are left out: 9",
        "scores 0: 1",
        "single image",
    ):
        assert part in " ".join(summary["warnings"])


def test_the_paired_test_sees_a_steady_gain_that_the_intervals_hide(scorer):
    references = {str(i): [" ".join(f"w{i}x{n}" for n in range(30))] for i in range(25)}
    worse, better = (
        scorer.score(
            {i: " ".join(texts[0].split()[: 3 + int(i) + more]) for i, texts in references.items()},
            references,
        )
        for more in (0, 1)
    )
    low, high = significance.intervals(worse)["METEOR"]
    assert low < worse.summary()["METEOR"] < better.summary()["METEOR"] < high
    assert significance.paired(better, worse)["METEOR"]["p"] < 0.01
    assert significance.paired(worse, worse)["METEOR"] == {
        "difference": 0,
        "low": 0,
        "high": 0,
        "p": 1,
    }
