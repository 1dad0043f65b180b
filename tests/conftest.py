import shutil
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from core.cli import main
from core.datasets.prepare import prepare
from core.evaluation.metrics import Scorer
from core.training.tasks import train
from tests.support import CPU, write_bottom_up

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PARACAP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def paracap(capsys):
    """The command line, in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def balls(tmp_path_factory):
    """A prepared data set of bottom-up features."""
    folder = write_bottom_up(tmp_path_factory.mktemp("balls"))
    return prepare(
        folder / "captions.jsonl", folder / "prepared", CPU, features=folder / "features"
    )


@pytest.fixture(scope="session")
def ball_run(balls, tmp_path_factory):
    run = tmp_path_factory.mktemp("ball-run")
    train(
        "xe",
        balls.folder,
        run,
        CPU,
        preset="quick",
        changes={"epochs": 30, "width": 32, "batch_size": 8},
    )
    return run


@pytest.fixture(scope="session")
def scorer():
    if not shutil.which("java"):
        pytest.skip("needs Java")
    return Scorer()


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    """The folder of a SmolVLM with the real tokenizer, two thin layers and random weights."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText

    from core.models import hub

    source, folder = hub.locate(hub.SMOLVLM), tmp_path_factory.mktemp("tiny-vlm")
    for path in source.iterdir():
        if path.suffix in (".json", ".txt", ".jinja"):
            shutil.copyfile(path, folder / path.name)
    config = AutoConfig.from_pretrained(source)
    thin = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    config.text_config.update(
        thin
        | {
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 4,
            "initializer_range": 0.3,
        }
    )
    config.vision_config.update(thin | {"num_attention_heads": 2})
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return str(folder)
