import json
import shutil
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from core.datasets.dataset import Dataset, text_key
from core.datasets.download import download_stanford
from core.datasets.prepare import prepare
from core.formats.archive import unpack
from core.formats.collections import read_source
from core.formats.photos import load_photo
from core.formats.splits import seeded_splits
from core.models.encoders import SiglipEncoder
from core.support import limits
from core.support.errors import ParacapError
from tests.support import CPU, ball_photo, random_features, write_ball_photos, write_bottom_up


def write_stanford(folder, url=""):
    (folder / "images").mkdir(parents=True)
    rows = [
        {"image_id": i, "url": f"{url}/images/{i}.jpg", "paragraph": f"Ball number {i}.It is red."}
        for i in range(1, 6)
    ]
    (folder / "paragraphs_v1.json").write_text(json.dumps(rows))
    for split, ids in {"train": [1, 2], "val": [3], "test": ["4"]}.items():
        (folder / f"{split}_split.json").write_text(json.dumps(ids))
    for image in (1, 3, 4, 5):
        ball_photo("red", 10 + image).save(folder / "images" / f"{image}.jpg")
    return folder


def test_stanford_keeps_its_splits_and_says_what_it_skips(tmp_path, paracap):
    result = paracap("prepare", write_stanford(tmp_path / "source"), "--out", tmp_path / "out")
    dataset = Dataset.open(tmp_path / "out")
    assert [(item.id, item.split) for item in dataset.items] == [
        ("1", "train"),
        ("3", "val"),
        ("4", "test"),
    ]
    assert dataset.items[0].paragraphs == ["Ball number 1. It is red."]
    assert "skipped 1, no photo: 2" in result.out
    assert "skipped 1, in no split: 5" in result.out
    features = dataset.cache()[dataset.items[0].key]
    assert (features.regions.shape, features.boxes.shape) == ((9, 768), (9, 4))


def test_an_interrupted_prepare_goes_on_and_stand_ins_are_texts(tmp_path, monkeypatch):
    source, encoded, encode = write_stanford(tmp_path / "source"), [], SiglipEncoder.encode
    monkeypatch.setattr(SiglipEncoder, "encode", lambda *both: encoded.append(1) or encode(*both))

    def interrupt(what, done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(source, tmp_path / "out", CPU, progress=interrupt)
    dataset = prepare(source, tmp_path / "out", CPU, stand_ins=True)
    assert len(encoded) == 3
    [stand_in] = [item for item in dataset.items if not item.key]
    assert dataset.cache()[text_key(stand_in.paragraphs[0])].is_text


@pytest.mark.parametrize("column", ["image", "image_id"])
def test_a_missing_photo_never_gives_its_caption_to_a_namesake(tmp_path, column):
    (tmp_path / "photos" / "2019").mkdir(parents=True)
    ball_photo("red").save(tmp_path / "photos" / "2019" / "a.jpg")
    (tmp_path / "t.csv").write_text(f"{column},caption\n2019/a.jpg,Red.\n2020/a.jpg,Blue.\n")
    entries = read_source(tmp_path).entries
    assert [(e.paragraphs, bool(e.photo)) for e in entries] == [
        (("Red.",), True),
        (("Blue.",), False),
    ]


def test_a_stray_note_does_not_hide_the_table(tmp_path):
    for name in "abc":
        ball_photo("red").save(tmp_path / f"{name}.jpg")
    (tmp_path / "a.txt").write_text("A note.")
    (tmp_path / "settings.json").write_text("[1]")
    assert [entry.paragraphs for entry in read_source(tmp_path).entries] == [("A note.",)]
    (tmp_path / "t.csv").write_text("image,caption\na.jpg,One.\nb.jpg,Two.\n")
    assert [entry.paragraphs for entry in read_source(tmp_path).entries] == [("One.",), ("Two.",)]


def test_sidecars_that_are_missing_shared_or_empty_are_reported(tmp_path):
    write_ball_photos(tmp_path, 4)
    shutil.copy(tmp_path / "0.png", tmp_path / "0.jpg")
    (tmp_path / "1.txt").unlink()
    (tmp_path / "2.txt").write_text("\ufeff\r\n")
    source = read_source(tmp_path)
    assert [entry.id for entry in source.entries] == ["3"]
    assert dict(source.skipped) == {
        "0.jpg": "shares 0.txt with another photo",
        "0.png": "shares 0.txt with another photo",
        "1.png": "no .txt file",
        "2": "empty caption",
    }


def test_coco_gathers_an_images_captions(tmp_path):
    (tmp_path / "photos").mkdir()
    ball_photo("red").save(tmp_path / "photos" / "COCO_0007.jpg")
    notes = [
        {"id": n, "image_id": 7, "caption": text}
        for n, text in enumerate(["A ball.", "Red.", "Red."])
    ]
    (tmp_path / "c.json").write_text(
        json.dumps({"images": [{"id": 7, "file_name": "COCO_0007.jpg"}], "annotations": notes})
    )
    [entry] = read_source(tmp_path).entries
    assert (entry.id, entry.paragraphs, entry.photo.name) == (
        "7",
        ("A ball.", "Red."),
        "COCO_0007.jpg",
    )


def test_seeded_splits_depend_on_the_seed_and_not_the_order():
    names = [str(number) for number in range(50)]
    splits = seeded_splits(names, 0)
    assert splits == seeded_splits(names[::-1], 0) != seeded_splits(names, 1)
    assert [list(splits.values()).count(name) for name in ("train", "val", "test")] == [40, 5, 5]


def test_bad_features_and_copies_of_held_out_ones_are_skipped(tmp_path):
    features = write_bottom_up(tmp_path, 12) / "features"
    np.savez(features / "8.npz", feat=np.array([{"pickled": 1}]))
    shutil.copy(features / "0.npz", features / "9.npz")
    dataset = prepare(tmp_path / "captions.jsonl", tmp_path / "out", CPU, features=features)
    assert [item.id for item in dataset.split("train")] == ["10", "11"]
    assert dict(dataset.skipped)["9"] == "the same photo is held out"


def test_cut_features_are_computed_again_and_scratch_files_go(tmp_path):
    features = write_bottom_up(tmp_path, 3) / "features"
    dataset = prepare(tmp_path, tmp_path / "out", CPU, features=features)
    cut = next(dataset.cache().folder.iterdir())
    whole = cut.read_bytes()
    cut.write_bytes(whole[:-10])
    cut.with_name(f".{'0' * 32}.part").touch()
    with pytest.raises(ParacapError, match="damaged; run paracap prepare again"):
        dataset.encode_photos(dataset.items, dataset.encoder, CPU)
    prepare(tmp_path, tmp_path / "out", CPU, features=features)
    assert (cut.read_bytes(), len(list(cut.parent.iterdir()))) == (whole, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are any bytes")
def test_odd_names_are_prepared_and_shown_harmlessly(tmp_path, paracap, monkeypatch):
    [features] = random_features(1)
    monkeypatch.setattr(SiglipEncoder, "encode", lambda self, image: features)
    source = tmp_path / "caf\udce9"
    source.mkdir()
    ball_photo("red").save(source / "caf\udce9.jpg")
    (source / "t.csv").write_text("Bild,Satz\ncafé.jpg,Red.\n\x1b[2J.jpg,Gone.\n", encoding="utf-8")
    columns = ["--image-column=Bild", "--text-column=Satz"]
    result = paracap("prepare", source, "--out", source / "out", *columns)
    dataset = Dataset.open(source / "out")
    [item] = dataset.items
    assert (item.id, load_photo(item.photo).digest) == ("café", item.key)
    assert dataset.cache()[item.key].regions.shape == features.regions.shape
    assert "read as CSV (Bild, Satz) from t.csv" in result.out
    assert "skipped 1, no photo: \\u001b[2J" in result.out


def test_download_fetches_only_needed_photos_and_resumes(tmp_path):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *status):
            asked.append(self.path)

    site = tmp_path / "site"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        write_stanford(site, url)
        with zipfile.ZipFile(site / "paragraphs_v1.json.zip", "w") as archive:
            archive.write(site / "paragraphs_v1.json", "paragraphs_v1.json")
        [failure] = download_stanford(tmp_path / "data", url)
        assert "2.jpg" in failure
        assert "/images/5.jpg" not in asked

        (site / "images" / "2.jpg").touch()
        [failure] = download_stanford(tmp_path / "data", url)
        assert "answered with an empty file" in failure
        (tmp_path / "data" / "images" / "2.jpg").touch()  # as an earlier release left it

        asked.clear()
        ball_photo("blue").save(site / "images" / "2.jpg")
        assert download_stanford(tmp_path / "data", url) == []
        server.shutdown()
    assert asked == ["/images/2.jpg"]
    assert all(entry.photo for entry in read_source(tmp_path / "data").entries)


@pytest.mark.parametrize(
    ("member", "cause"),
    [("../out.txt", "outside"), ("..\\out.txt", "outside"), ("big.txt", "limit of 1 MB")],
)
def test_a_zip_is_checked_before_anything_is_written(tmp_path, monkeypatch, member, cause):
    monkeypatch.setattr(limits, "ZIP_MB", 1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("fine.txt", "x")
        archive.writestr(member, "x" * (2**21 if member == "big.txt" else 1))
    with pytest.raises(ParacapError, match=cause):
        unpack(tmp_path / "a.zip", tmp_path / "in", "a.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]
