import pytest

from core.support.errors import ParacapError
from core.support.removal import measure, remove


@pytest.fixture
def places(tmp_path, monkeypatch):
    monkeypatch.setenv("PARACAP_HOME", str(tmp_path / "home"))
    stored, mine = tmp_path / "home/datasets/a", tmp_path / "mine"
    for path in (stored / "features/x/1.safetensors", stored / "index", mine / "a/photo.jpg"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"12345")
    return stored, mine


def test_only_paracaps_own_files_go(places):
    stored, _ = places
    (stored / "features/photo.jpg").write_bytes(b"1")
    owned = ("index", "features/*.safetensors")
    assert measure(stored, owned) == (10, 1)
    remove(stored, owned)
    assert sorted(path.name for path in stored.rglob("*")) == ["features", "photo.jpg"]


def test_links_go_and_their_targets_stay(places):
    stored, mine = places
    (stored / "photos").symlink_to(mine)
    (stored / "one.jpg").symlink_to(mine / "a/photo.jpg")
    stored.with_name("b").symlink_to(mine)
    assert measure(stored.with_name("b")) == (0, 0)
    remove(stored)
    remove(stored.with_name("b"))
    assert not any(stored.parent.iterdir()) and (mine / "a/photo.jpg").exists()


def test_nothing_outside_the_home_is_deleted(places):
    stored, mine = places
    (stored.parents[1] / "runs").symlink_to(mine)
    for folder in (mine / "a", stored.parents[1] / "runs/a", stored / "..", stored.parent):
        with pytest.raises(ParacapError, match="outside"):
            remove(folder)
    assert (mine / "a/photo.jpg").exists() and (stored / "index").exists()
