import pytest

from core.datasets import subjects
from core.models.encoders import VlmEncoder
from core.sources import writer
from tests.batch import fakes


@pytest.fixture
def model(tmp_path, monkeypatch):
    """The tiny captioner's folder, with nothing cached."""
    monkeypatch.setattr(VlmEncoder, "encode", fakes.encode)
    monkeypatch.setattr(VlmEncoder, "encode_many", fakes.encode_many)
    monkeypatch.chdir(tmp_path)
    subjects._recent.clear()
    writer._writer.cache_clear()
    return fakes.write_model(tmp_path / "model")
