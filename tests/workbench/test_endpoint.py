import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from core.formats.photos import load_photo
from tests.support import CPU, ball_photo
from workbench.caption.endpoint import _Awaited


def test_a_photo_whose_caller_left_while_it_waited_for_the_encoder_is_not_read(monkeypatch):
    loading, abandoned, read = threading.Event(), threading.Event(), []

    def load_encoder(name, device):
        loading.set()
        abandoned.wait()
        return SimpleNamespace(encode_many=read.extend)

    monkeypatch.setattr("core.datasets.subjects.load_encoder", load_encoder)
    photo = load_photo(ball_photo("red"))
    with ThreadPoolExecutor() as pool:
        work = pool.submit(
            _Awaited(photo.name, photo.digest, photo, CPU, abandoned).features, "slow"
        )
        loading.wait()
        abandoned.set()
        with pytest.raises(CancelledError):
            work.result()
    assert read == []
