import shutil
from dataclasses import dataclass
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from PIL import ImageColor

from core.cli import main
from core.datasets.prepare import prepare
from core.evaluation.metrics import METRICS
from core.evaluation.scorer import Scorer
from core.models import hub
from core.models.checkpoint import revision_of
from core.selection.engine import SelectionEngine
from core.selection.terms import TERMS, Rating
from core.settings import SELECTORS
from core.sources.registry import SOURCES
from core.training.tasks import train
from tests.chat_server import mock  # noqa: F401
from tests.support import COLOURS, CPU, write_bottom_up, write_tiny_vlm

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
    return write_tiny_vlm(hub.SMOLVLM, tmp_path_factory.mktemp("tiny-vlm"))


@pytest.fixture
def toy_check(monkeypatch):
    """A truth check that doubts each colour but the ball's. Gives the texts of each of its passes."""
    passes = []

    def ratings(texts, context):
        passes.append(list(texts))
        ball = context.subject.image().getpixel((40, 36))
        others = [colour for colour in COLOURS if ImageColor.getrgb(colour) != ball]
        wrongs = [tuple(colour for colour in others if colour in text) for text in texts]
        return [Rating(0.2 / len(wrong) if wrong else 0.9, wrong) for wrong in wrongs]

    monkeypatch.setattr(
        "core.selection.raters.truth_ratings", lambda asked: [ratings(*one) for one in asked]
    )
    monkeypatch.setattr("core.models.checkpoint.revision_of", revision_or_name)
    monkeypatch.setattr("core.selection.engine._engine", cache(SelectionEngine))
    return passes


def revision_or_name(name, *kinds):
    return name if name == "truth" else revision_of(name, *kinds)


@pytest.fixture
def registries():
    """Whatever the test registers is gone after it."""
    before = [(registry, set(registry)) for registry in (METRICS, SELECTORS, SOURCES, TERMS)]
    yield
    for registry, names in before:
        for name in set(registry) - names:
            registry.remove(name)
