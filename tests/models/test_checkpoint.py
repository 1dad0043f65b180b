import json

import pytest
import torch

from core.models.base import Captioner
from core.models.checkpoint import load_model, save_model
from core.models.language import LanguageDiscriminator
from core.support.errors import ParacapError
from tests.support import CPU, tiny_updown


@pytest.fixture
def folder(tmp_path):
    model = tiny_updown(centre=True, bank_size=3)
    model.defaults, model.seen = {"all": {"alpha": 1}}, frozenset({"abc"})
    save_model(model, tmp_path / "model")
    return tmp_path / "model"


def test_a_checkpoint_comes_back_whole_in_half_precision(folder):
    model = load_model(folder, Captioner, CPU)
    expected = {
        name: w.half().float()
        for name, w in tiny_updown(centre=True, bank_size=3).state_dict().items()
    }
    torch.testing.assert_close(model.state_dict(), expected, atol=0, rtol=0)
    assert (model.defaults, model.seen) == ({"all": {"alpha": 1}}, {"abc"})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda config: config["model"]["vocabulary"].reverse(), "vocabulary"),
        (lambda config: config["model"].update(width=16), "does not fit"),
        (lambda config: config["model"].update(feature_size=-1), "does not describe"),
        (lambda config: config.update(defaults={"all": 3}), "config.json: its defaults"),
        (lambda config: config.update(defaults={"beam": {"alpha": -1}}), "config.json.*0 to 100"),
        (lambda config: config.update(version=2), "newer than this paracap"),
        (lambda config: config.pop("format"), "not a paracap checkpoint"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(folder, edit, cause):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ParacapError, match=cause):
        load_model(folder, Captioner, CPU)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_truncated_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ParacapError, match=name):
        load_model(folder, Captioner, CPU)


def test_the_wrong_kind_of_model_is_refused(folder):
    with pytest.raises(ParacapError, match="updown model"):
        load_model(folder, LanguageDiscriminator, CPU)


def test_a_path_is_never_taken_for_a_shipped_name(folder, monkeypatch):
    monkeypatch.chdir(folder.rename(folder.with_name("updown")).parent)
    assert load_model("./updown", Captioner, CPU).config.width == 12
    assert load_model("updown", Captioner, CPU).config.width == 256
