import json
from pathlib import Path

import pytest

from core.formats.export import render
from core.formats.pairing import pair
from core.formats.tables import parse_captions, rows_of
from core.support.errors import ParacapError


def table(columns, *rows):
    """Each caption is a letter; equal letters are about one photo."""
    return parse_captions("\n".join([f"{columns},caption", *rows]), "t")


def paired(references, predictions):
    pairing = pair(references, {"p": predictions})
    found = {
        own.text + truth.text
        for own in pairing.systems["p"]
        for truth in pairing.references
        if own.id == truth.id
    }
    return " ".join(sorted(found)), bool(pairing.notes)


COCO = table(
    "image_id,file_name", "70,COCO_val2014_000000000070.jpg,a", "71,COCO_val2014_000000000071.jpg,b"
)
SWAPPED = table("image_id,file_name", "1,photos/2.jpg,b", "2,photos/1.jpg,a")


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (SWAPPED, table("image", "1.jpg,a", "2.jpg,b"), "aa bb"),
        (SWAPPED, table("image_id,image", "1,C:\\x\\1.JPG,a", "2,C:\\x\\2.png,b"), "aa bb"),
        (SWAPPED, table("image_id,image", "1,3.jpg,c", "2,2.jpg,b"), "bb"),
        (
            table("image_id,image", "1,x.jpg,a", "1,y.jpg,b"),
            table("image", "x.jpg,a", "y.jpg,b"),
            "aa bb",
        ),
        (COCO, table("image_id", "70,a", "71,b"), "aa bb"),
        (COCO, table("image_id", "COCO_val2014_000000000071,b"), "bb"),
        (COCO, table("image", "val2017/000000000070.jpg,a"), "aa"),
        (table("image", "v/COCO_val2014_000000000070.jpg,a"), table("image_id", "70,a"), "aa"),
        (table("image", "photos/007.jpg,a"), table("image_id", "7,a", "8,b"), "aa"),
        (table("id,image", "5,x.jpg,a", "6,y.jpg,b"), table("image_id", "6,b", "5,a"), "aa bb"),
        (table("id,image", "1,x,a", "2,y,b"), table("id,image", "1,y,b", "2,x,a"), "aa bb"),
        (
            table("image", "a.jpg,a", "sub/a.jpg,b"),
            table("image", "f/a.jpg,a", "f/sub/a.jpg,b"),
            "aa bb",
        ),
        (
            table("image", "x/19/a.jpg,a", "x/20/a.jpg,b"),
            table("image", "y/19/a.jpg,a", "y/21/a.jpg,c"),
            "aa",
        ),
        (table("image", "19/a.jpg,a", "20/a.jpg,b"), table("image", "/data/20/a.jpg,b"), "bb"),
        (table("image", "a.jpg,a", "a.png,b"), table("image", "p/a.png,b"), "bb"),
        (table("image", "cafe\u0301.jpg,a"), table("image", "café.jpg#0,a"), "aa"),
        (
            table("image_id,image", "1,a.jpg,a", "2,a.jpg,b"),
            table("image_id", "1,a", "2,b"),
            "aa bb",
        ),
    ],
)
def test_images_pair_up_whichever_side_is_the_references(one, other, expected):
    assert paired(one, other) == paired(other, one) == (expected, False)


def test_a_counter_of_rows_does_not_part_a_photos_references():
    references = table("image_id,image", "1,x.jpg,a", "2,x.jpg,A", "3,y.jpg,b")
    assert paired(references, table("image", "x.jpg,a")) == ("aA aa", False)


def test_an_id_is_a_stem_only_when_nothing_says_otherwise_and_doubt_is_told():
    assert paired(SWAPPED, table("image_id", "1,b", "2,a")) == ("aa bb", True)


@pytest.mark.parametrize("brief", [table("image", "a.jpg,a"), table("image_id", "a,a")])
def test_ambiguous_names_stop(brief):
    both = table("image", "2019/a.jpg,a", "2020/a.jpg,b")
    for sides in ((both, brief), (brief, both)):
        with pytest.raises(ParacapError, match=r"could be 2019/a\.jpg or 2020/a\.jpg"):
            paired(*sides)


def test_cocos_2014_photos_survive_the_export():
    records = [{"image": str(Path("val2014", row.file)), "caption": row.text} for row in COCO]
    for form in ("coco", "json", "csv", "text"):
        exported = parse_captions("".join(render(records, form)), "out", "prediction")
        assert paired(COCO, exported) == ("aa bb", False)


def test_pycocoevalcaps_dicts_read_alike_from_python_and_from_a_file():
    references = {50: [{"image_id": 50, "id": 1, "caption": "a"}, {"id": 2, "caption": "A"}]}
    for rows in (rows_of(references, "r"), parse_captions(json.dumps(references), "r")):
        assert paired(rows, rows_of({"50": [{"caption": "a"}]}, "p")) == ("aA aa", False)
