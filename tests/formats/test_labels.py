import json

import pytest

from core.formats.labels import Label, read_labels
from core.support.errors import ParacapError

STAMP = {"format": "paracap-labels", "version": 1}
TRUE = {"image_id": 7, "sentence": "A dog sits.", "label": "true", "position": 0}
FALSE = TRUE | {"sentence": "The dog is red.", "label": "false", "position": 1}


@pytest.fixture
def read(tmp_path):
    def labels_of(*lines, end="\n", encoding="utf-8"):
        texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
        (tmp_path / "labels.jsonl").write_bytes(end.join(texts).encode(encoding))
        return read_labels(tmp_path / "labels.jsonl")

    return labels_of


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
@pytest.mark.parametrize("stamp", [STAMP, ""])
def test_labels_are_read_by_image(read, stamp, end, encoding):
    lines = [
        stamp,
        TRUE | {"source": "mine", "format": "jpg"},
        FALSE | {"image_id": "photos/007.jpg", "wrong": ["red"], "correction": "The dog is tan."},
        "",
        TRUE | {"sentence": "It is a fine day.", "label": "empty"},
        FALSE | {"image_id": "b", "label": False, "wrong": "dog", "correction": None},
    ]
    assert read(*lines, end=end, encoding=encoding) == {
        "7": [
            Label("A dog sits.", True, opens=True),
            Label("The dog is red.", False, ("red",), "The dog is tan."),
        ],
        "b": [Label("The dog is red.", False, ("dog",))],
    }


def test_without_positions_a_photos_first_sentence_opens(read):
    labels = read(TRUE | {"position": None}, FALSE | {"position": None})
    assert [label.opens for label in labels["7"]] == [True, False]


def test_a_correction_that_changes_nothing_is_none(read):
    assert read(FALSE | {"correction": FALSE["sentence"]})["7"][0].correction == ""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"image_id": 7', "Expecting"),
        ("[1]", "not a JSON object"),
        ({"sentence": "A dog.", "label": "true"}, "has no 'image_id'"),
        ({"image_id": 7, "label": "true"}, "has no 'sentence'"),
        ({"image_id": 7, "sentence": "A dog."}, "has no 'label'"),
        (TRUE | {"image_id": None}, "image_id must be"),
        (TRUE | {"image_id": [7]}, "image_id must be"),
        (TRUE | {"label": "maybe"}, "one of true, false, empty; got 'maybe'"),
        (TRUE | {"sentence": "..."}, "must be text"),
        (TRUE | {"position": "first"}, "position must be"),
        (FALSE | {"wrong": [3]}, "must be text"),
        (FALSE | {"wrong": ["blue"]}, "'blue' are not in the sentence"),
        (TRUE | {"wrong": ["dog"]}, "only a false sentence"),
        (TRUE | {"correction": "A cat sits."}, "only a false sentence"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(read, line, cause):
    with pytest.raises(ParacapError, match=rf"labels\.jsonl, line 3: .*{cause}"):
        read(STAMP, TRUE, line)


def test_a_newer_file_and_one_without_verdicts_are_refused(read):
    with pytest.raises(ParacapError, match="newer than this paracap"):
        read(STAMP | {"version": 2}, TRUE)
    with pytest.raises(ParacapError, match="no sentence that is labelled true or false"):
        read(STAMP, TRUE | {"label": "empty"})


@pytest.mark.parametrize(
    ("stamp", "found"), [({"version": "1"}, 'got "1"'), ({"version": 1.5}, "got 1.5"), ({}, "none")]
)
def test_a_version_that_is_no_whole_number_is_not_called_newer(read, stamp, found):
    with pytest.raises(ParacapError, match=f"a whole number without quotes, such as 1; .*{found}"):
        read({"format": STAMP["format"]} | stamp, TRUE)


def test_wrong_parts_are_found_as_whole_words_where_they_are_such():
    label = Label("A covered carpet lies by a red car.", False, ("red", "car", "pet"))
    assert label.wrong_spans == [(27, 30), (31, 34), (13, 16)]
