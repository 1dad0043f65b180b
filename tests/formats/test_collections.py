import json

import pytest

from core.formats.collections import read_source
from core.formats.columns import Columns
from core.formats.sidecars import sidecar_captions
from core.formats.splits import split_in, split_of_folders, splits_of_photos
from core.support.errors import ParacapError


@pytest.fixture
def read(tmp_path):
    """Write these files, and an empty one for each further name; give the entries in brief."""

    def write_and_read(files, photos="", **options):
        for name, content in (dict.fromkeys(photos.split(), "") | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content, encoding="utf-8")
        source = read_source(tmp_path, **options)
        brief = [
            (e.photo and e.photo.relative_to(tmp_path).as_posix(), e.split, *e.paragraphs)
            for e in source.entries
        ]
        return brief, dict(source.skipped)

    return write_and_read


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", ["Training", "train2014", "trainImages", "train_set", "restval", "1_train"]),
        ("val", ["valid", "Validation Data", "dev", "qual_dev", "images-val", "valset"]),
        ("test", ["TEST", "testing", "test-dev2017", "eval", "held_out", "testA", "test (1)"]),
        ("", ["trains", "contest", "trainval", "train_val", "festival", "devices"]),
    ],
)
def test_the_spellings_of_a_split(split, names):
    assert {split_in(name) for name in names} == {split}
    assert {split_of_folders(["data", name, "dogs"]) for name in names} == {split}


def test_a_train_is_no_split():
    assert split_of_folders(["train station", "Val d'Isere", "test tubes"]) == ""
    assert split_of_folders(["test", "train"]) == "test"
    assert splits_of_photos(["train_1", "bus_1", "test_tube_1", "dog_1"]) == [""] * 4
    assert splits_of_photos(["train", "train_2"]) == ["", ""]
    assert splits_of_photos(["train_1", "a_test_2", "other"]) == ["train", "test", ""]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("A dog runs, chasing a ball\r\nSkiers pause\r\n\r\n", 2),
        ("a dog runs\nthe dog is wet\ntwo dogs", 3),
        ("A man with a hat on\nA man waits", 2),
        ("A dog runs.\nIt is brown.", 1),
        ("A dog runs\nIt is brown.", 1),
        ("A dog runs across a wet\nlawn near a house", 1),
        ("A dog chases\nthe ball", 1),
        ("a dog runs across\nthe lawn", 1),
        ("A man walks in\nParis at night", 1),
        ("A dog runs. It greets\nJohn", 1),
    ],
)
def test_a_sidecars_lines_are_captions_unless_they_are_prose(text, count):
    assert len(sidecar_captions(text)) == count


def test_a_counter_never_finds_a_photo(read):
    table = "image_id,file_name,caption\n1,2.jpg,Two.\n2,2.jpg,Again.\n3,gone.jpg,Gone.\n"
    assert read({"t.csv": table}, "1.jpg p/2.jpg 3.jpg")[0] == [
        ("p/2.jpg", "", "Two.", "Again."),
        (None, "", "Gone."),
    ]


@pytest.mark.parametrize("name", ["{}/metadata.csv", "{}.csv"])
def test_splits_may_use_the_same_names(read, name):
    files = {name.format(split): f"image,caption\n1.jpg,{split}\n" for split in ("train", "test")}
    assert read(files, "train/1.jpg test/1.jpg")[0] == [
        ("test/1.jpg", "test", "test"),
        ("train/1.jpg", "train", "train"),
    ]


def test_a_missing_test_photo_stays_a_test_caption(read):
    files = {f"{s}/metadata.csv": f"image,caption\n1.jpg,{s}\n" for s in ("train", "test")}
    files["more.csv"] = "image,caption\nval/2.jpg,val\n"
    assert read(files, "train/1.jpg")[0] == [
        (None, "val", "val"),
        (None, "test", "test"),
        ("train/1.jpg", "train", "train"),
    ]


def test_a_photo_in_two_splits_is_in_neither(read):
    files = {f"{s}.csv": f"image,caption\na.jpg,{s}\n" for s in ("train", "test")}
    assert read(files, "a.jpg") == ([], {"a": "in more than one split"})


def test_photos_names_state_splits(read):
    table = "image,caption\ntrain_1.jpg,A.\ntest_1.jpg,B.\n"
    assert [one[1] for one in read({"t.csv": table}, "train_1.jpg")[0]] == ["train", "test"]


def test_folders_of_photos_state_splits(read, tmp_path):
    files = {"source/t.csv": "image,caption\na.jpg,A.\nb.jpg,B.\n"}
    read(files, "train/a.jpg test/b.jpg")
    entries = read_source(tmp_path / "source", [tmp_path / "train", tmp_path / "test"]).entries
    assert [entry.split for entry in entries] == ["train", "test"]


def test_other_files_are_passed_over_but_a_broken_or_rival_table_is_not(read):
    files = {
        "train.csv": "image,caption\na.jpg,A.\n",
        "copy/train.csv": "image,caption\na.jpg,A.\n",
        "config.json": '{"name": "mine"}',
        "sizes.csv": "image,width\na.jpg,3\n",
        "readme.txt": "[Notes] on it",
        "instances_train2014.json": "large",
        "prepared/dataset.json": '{"format": "paracap-dataset", "items": [{"id": 1, "text": "x"}]}',
    }
    passed = dict.fromkeys(["config.json", "sizes.csv"], "not a caption file")
    assert read(files, "a.jpg") == ([("a.jpg", "train", "A.")], passed)
    with pytest.raises(ParacapError, match=r"test\.csv, line 2: a quote"):
        read({"test.csv": 'image,caption\nb.jpg,"B.\n'})
    with pytest.raises(ParacapError, match=r"both copy/train\.csv and mine\.csv"):
        read({"test.csv": "", "mine.csv": "image,caption\na.jpg,Other.\n"})


def test_own_columns_in_a_folder(read):
    with pytest.raises(ParacapError, match="its columns are 'image', 'split', 'Satz'"):
        read({"t.csv": "image,split,Satz\na.jpg,val,A.\n"}, "a.jpg")
    assert read({}, columns=Columns(text="Satz"))[0] == [("a.jpg", "val", "A.")]
    with pytest.raises(ParacapError, match="its columns are 'Bild', 'Satz'"):
        read({"t.csv": "Bild;Satz\na.jpg;A.\n"}, "a.jpg")
    assert read({}, columns=Columns("Bild", "Satz"))[0] == [("a.jpg", "", "A.")]


def test_a_trainers_folder(read):
    files = {
        "a.caption": "A dog.",
        "a.txt": "dog, tag",
        "gone.caption": "Gone.",
        "README.txt": "Hi",
    }
    assert read(files, "a.jpg a-masklabel.png") == (
        [("a.jpg", "", "A dog."), (None, "", "Gone.")],
        {},
    )


@pytest.mark.parametrize(
    "files",
    [
        {"splits.json": '{"seed": 1, "train": ["a.jpg"], "testing": ["b"]}'},
        {"splits.csv": "image;Split\na.jpg;train\nb.jpg;test\n"},
        {"train.csv": "image\na.jpg\n", "lists/test_ids.txt": "b\n"},
        {"metadata.csv": "file_name,text,split\na.jpg,A.,train\nb.jpg,B.,test\n"},
    ],
)
@pytest.mark.parametrize(
    "captions", [{"a.txt": "A.", "b.txt": "B."}, {"val.csv": "image,text\na.jpg,A.\nb.jpg,B."}]
)
def test_another_file_may_state_the_splits(read, files, captions):
    expected = [("a.jpg", "train", "A."), ("b.jpg", "test", "B.")]
    assert read(files | captions, "a.jpg b.jpg") == (expected, {})


def test_records_without_a_photo_or_a_caption_stop_no_other(read):
    chats = [{"id": 1}, {"image": ["a.jpg", "b.jpg"], "id": 2}, {"image": "A.JPG"}]
    files = {
        "chat.json": json.dumps(
            [c | {"conversations": [{"from": "gpt", "value": "A."}]} for c in chats]
        ),
        "meta.json": '{"b": {"caption": "B."}, "c": {"tags": "x"}}',
    }
    assert read(files, "a.jpg b.jpg c.jpg") == (
        [("a.jpg", "", "A."), ("b.jpg", "", "B.")],
        {"1": "a chat about no photo", "2": "a chat about several photos", "c": "empty caption"},
    )
