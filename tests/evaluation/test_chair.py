import csv
import json

import pytest

from core import ParacapError, evaluate
from core.evaluation.chair import read_objects
from core.evaluation.objects import class_named, mentions
from tests.support import SHARED, needs_shared

OBJECTS = {"1": ["dog", "couch"], "2": ["person", "hot dog"], "3": []}
CAPTIONS = {
    "1": "A puppy lies on a sofa. A cat watches the puppy.",
    "2": "A woman smiles.",
    "3": "Clouds fill the sky.",
}
INSTANCES = {
    "images": [{"id": n, "file_name": f"COCO_val2014_{n:012}.jpg"} for n in (1, 2, 3)],
    "categories": [{"id": n, "name": name} for n, name in enumerate(OBJECTS["1"] + OBJECTS["2"])],
    "annotations": [{"image_id": 1 + n // 2, "category_id": n} for n in (0, 0, 1, 2, 3)],
}


@pytest.fixture
def objects(tmp_path):
    (tmp_path / "objects.json").write_text(json.dumps(OBJECTS))
    return tmp_path / "objects.json"


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("Two women and three puppies board buses.", "person,dog,bus"),
        ("A hot dog lies beside a teddy bear.", "hot dog,teddy bear"),
        ("A baby elephant follows a passenger train.", "elephant,train"),
        ("A baby holds the man's knives.", "person,person,knife"),
        ("An orange and white cat wears an orange hat.", "cat"),
        ("An orange sits beside two oranges.", "orange,orange"),
        ("A baseball player on a baseball field throws a baseball.", "person,sports ball"),
        ("Toilet paper lies by the train tracks at a bus stop.", ""),
        ("A dog and a cat stand on a toilet bowl.", "dog,cat,toilet"),
        ('A sign reads "Dog Show". There are no cars.', ""),
        ("", ""),
    ],
)
def test_mentions(text, classes):
    assert ",".join(mentions(text)) == classes


def test_the_shares_need_no_references(objects):
    summary = evaluate(CAPTIONS, objects=objects)
    assert [summary[name] for name in ("CHAIRs", "CHAIRi", "object_recall")] == pytest.approx(
        [100 / 3, 100 / 5, 300 / 4]
    )
    assert "CIDEr" not in summary
    assert summary["intervals"]["CHAIRi"] == [0, 25]


def test_an_object_that_a_reference_names_is_present(objects, monkeypatch):
    monkeypatch.setenv("PATH", "")
    summary = evaluate(CAPTIONS, {"1": "A kitten.", "2": "A snack.", "3": "Sky."}, objects=objects)
    assert (summary["CHAIRs"], summary["CHAIRi"], summary["object_recall"]) == (0, 0, 80)


def test_a_share_of_no_mentions_is_null(objects):
    summary = evaluate({"2": "A smile."}, objects=objects)
    assert (summary["CHAIRs"], summary["CHAIRi"], summary["object_recall"]) == (0, None, 0)
    json.dumps(summary, allow_nan=False)


@pytest.mark.parametrize("by", ["{}", "COCO_val2014_00000000000{}.jpg"])
def test_the_command_reads_cocos_instances_and_names_what_was_invented(paracap, tmp_path, by):
    (tmp_path / "instances.json").write_text(json.dumps(INSTANCES))
    rows = [{"image_id": by.format(i), "caption": text} for i, text in CAPTIONS.items()]
    (tmp_path / "mine.json").write_text(json.dumps([*rows, {"image_id": 9, "caption": "A car."}]))
    done = paracap(
        "evaluate",
        *("--predictions", tmp_path / "mine.json", "--baseline", tmp_path / "mine.json"),
        *("--objects", tmp_path / "instances.json", "--per-image", tmp_path / "each.csv"),
    )
    assert "CHAIRi 20.00" in " ".join(done.out.split())
    assert "1 images have no list of objects and are left out: 9" in done.err
    each = list(csv.DictReader((tmp_path / "each.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["invented_objects"], row["CHAIRi"]) for row in each] == [
        ("cat", "25.0"),
        ("", "0.0"),
        ("", ""),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[1]", "neither COCO's instances"),
        ('{"1": "dog"}', "neither COCO's instances"),
        ('{"images": [], "annotations": [{"caption": "A dog."}]}', "neither COCO's instances"),
        ('{"1": ["dragon"]}', "'dragon' is not one of COCO's 80"),
        ("{}", "lists no image"),
    ],
)
def test_another_file_is_refused(objects, content, cause):
    objects.write_text(content)
    with pytest.raises(ParacapError, match=cause):
        read_objects(objects)


@needs_shared
def test_cocos_own_class_names_are_known():
    listed = json.loads((SHARED / "data" / "coco-objects" / "objects.json").read_text())
    assert all(class_named(name) == name for names in listed.values() for name in names)
