import json

import pytest
from PIL import Image

from core import ParacapError, evaluate, register_metric, register_source
from core.evaluation.scorer import Scorer

CAPTIONS = {"a": "Red, white, and blue.", "b": "Plain."}
PLUGIN = '''
from core import register_metric

@register_metric("commas", label="Commas")
def commas(caption):
    """Commas in 100% of a paragraph."""
    return caption.count(",")

@register_metric("density", total=lambda sums: sums["letters"] / sums["pixels"])
def density(caption, photo, mml=1):
    return {"letters": mml * len(caption), "pixels": photo.width * photo.height}
'''


pytestmark = pytest.mark.usefixtures("registries")


@pytest.fixture
def command(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "photos").mkdir()
    for name, side in (("a", 20), ("b", 40), ("unused", 20)):
        Image.new("RGB", (side, side)).save(tmp_path / "photos" / f"{name}.png")
    (tmp_path / "photos" / "c.png").write_text("not a photo")
    rows = [{"image_id": i, "caption": c} for i, c in (CAPTIONS | {"c": "C.", "d": "D."}).items()]
    (tmp_path / "mine.json").write_text(json.dumps(rows))
    return ["evaluate", "--predictions", tmp_path / "mine.json", "--plugin", tmp_path / "plugin.py"]


def test_a_plugins_metric_is_in_the_help_the_output_and_the_sweeps(paracap, command):
    assert "Commas in 100% of a paragraph." in paracap(*command, "--help").out
    summary = json.loads(paracap(*command, "--metric=commas", "--format=json").out)
    assert (summary["commas"], summary["intervals"]["commas"][0]) == (0.5, 0)
    assert not {"density", "words_per_paragraph"} & summary.keys()
    assert "commas:" in summary["signature"]
    scores = Scorer().score(CAPTIONS, {})
    assert (scores.labels(without=["diversity"]), scores.summary()["commas"]) == (
        {"commas": "Commas"},
        1,
    )


def test_a_metric_reads_photos_and_settings_and_needs_no_references(paracap, command, tmp_path):
    options = ["--metric=density", "--mml=2", "--format=json"]
    done = paracap(*command, "--photos", tmp_path / "photos", *options)
    summary = json.loads(done.out)
    assert (summary["images"], summary["density"]) == (2, pytest.approx(2 * 27 / 2000))
    assert "mml:2" in summary["signature"]
    assert "have no photo and are left out: d" in done.err and "image c is left out" in done.err
    assert "density needs --photos" in paracap(*command, "--metric=density").err
    assert "has no effect" in paracap(*command, "--metric=commas", "--photos", tmp_path).err


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda caption: 1 / 0, "failed on image a .ZeroDivisionError"),
        (lambda caption: float("nan"), "finite"),
        (lambda caption: {caption: 1}, "other statistics for image b"),
        (lambda caption: {"words_per_paragraph": 1}, "in use"),
        (lambda caption, weather: 1, "cannot be given weather"),
    ],
)
def test_a_faulty_metric_is_named(function, cause):
    with pytest.raises(ParacapError, match=f"metric mine .*{cause}"):
        register_metric("mine")(function)
        evaluate(CAPTIONS)


def test_a_model_captions_the_photos_itself(paracap, command, tmp_path):
    register_source("fixed")(lambda photo, request: ["A dark, square picture."])
    options = ["--model=fixed", "--method=greedy", "--metric=commas", "--format=json"]
    done = paracap("evaluate", *command[-2:], "--photos", tmp_path / "photos", *options)
    summary = json.loads(done.out)
    assert (summary["images"], summary["commas"]) == (3, 1)
    assert "c.png" in done.err and "--photos has no effect" not in done.err
