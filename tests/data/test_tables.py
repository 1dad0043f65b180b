import pytest

from core.data.tables import candidate_lines, read_captions
from core.errors import ParacapError

EXPECTED = [("1", "A café, open."), ("2", "A dog.")]
CSV = 'image_id,caption\n1,"A café, open."\n2,A dog.\n'


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CSV, "utf-8"),
        (CSV, "utf-8-sig"),
        (CSV, "utf-16"),
        (CSV, "cp1252"),
        (CSV.replace("\n", "\r\n"), "utf-8"),
        ("Image ID;CAPTION\n1;A café, open.\n;\n\n2.0;A dog.\n", "utf-8"),
        ("My captions\n\nfile_name\ttext\nphotos\\001.JPG\tA café, open.\n2.png\tA dog.", "utf-8"),
        (
            '[{"image_id": "1", "caption": "A café, open."}, {"Image_ID": 2, "Caption": "A dog."}]',
            "utf-8-sig",
        ),
        (
            '{"image": "1.jpg", "text": "A café, open."}\r\n\r\n{"image": "2.jpg", "text": "A dog."}',
            "utf-8",
        ),
        ('{"1": ["A café, open."], "2": "A dog."}', "utf-8"),
        (
            '{"images": [{"id": 1, "file_name": "x.jpg"}], "annotations": [{"id": 7, "image_id": 1,'
            ' "caption": "A café, open."}, {"id": 8, "image_id": 2, "caption": "A dog."}]}',
            "utf-8",
        ),
    ],
)
def test_any_way_of_saving_gives_the_same_rows(tmp_path, content, encoding):
    (tmp_path / "a").write_bytes(content.encode(encoding))
    assert [(row.id, row.text) for row in read_captions(tmp_path / "a")] == EXPECTED


def test_kaggle_marks_splits_in_three_columns(tmp_path):
    (tmp_path / "a").write_text(
        "Image_name,Paragraph,train,test,url,val\n5,A.,FALSE,FALSE,u,TRUE\n6,B.,True,False,u,False\n"
    )
    assert [(row.id, row.split) for row in read_captions(tmp_path / "a")] == [
        ("5", "val"),
        ("6", "train"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("image,caption\n1,A dog, a cat.\n", "line 2: more cells than columns"),
        ('image,caption\n1,"A dog.\n2,A cat.\n', "quote"),
        ("a,b\n1,2\n", "no header"),
        ("image,caption\n,A dog.\n", "line 2: no image"),
        ("image,caption,split\n1,A dog.,extra\n", "the split 'extra'"),
        ('[{"image_id": 1, "caption": "A', "not valid JSON"),
        ('[{"image_id": 1}]', "record 1"),
        ("[1, 2]", "expected a list of records"),
        ("[]", "no captions"),
        ("PK\3\4\0\0\1\0\0\0x", "not a text file"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "table").write_text(content)
    with pytest.raises(ParacapError, match=f"table.*{cause}"):
        read_captions(tmp_path / "table")


def test_candidates_survive_a_spreadsheet():
    assert candidate_lines('"A ""big"" dog, running."\r\n\r\n;;\r\nA cat.\r\n') == [
        'A "big" dog, running.',
        "A cat.",
    ]
