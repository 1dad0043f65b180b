import pytest

from core.formats.candidates import candidate_lines
from core.formats.columns import Columns
from core.formats.ids import distinct_ids
from core.formats.tables import check_columns, decode, parse_captions, parse_table, read_captions
from core.support.errors import ParacapError

EXPECTED = [("1", "A café, open."), ("2", "A dog.")]
CSV = 'image_id,caption\n1,"A café, open."\n2,A dog.\n'


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CSV, "utf-8"),
        (CSV, "utf-8-sig"),
        (CSV, "utf-16"),
        (CSV, "cp1252"),
        (CSV.replace('open."', 'open." '), "utf-8"),
        ('id,name,caption\n1,Al,"A café, open."\n2,Al,A dog.\n', "utf-8"),
        (
            '{"id": 1, "text": "A café, open."}\n{"id": null}\n\ufeff{"id": 2, "text": "A dog."}',
            "utf-8",
        ),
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


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('"STOP" is on it.', '"STOP" is on it.'),
        ('A 12" pizza.', 'A 12" pizza.'),
        ('"It says \\"STOP\\", in red."', 'It says "STOP", in red.'),
        ('"It is red, with "STOP" on it."', 'It is red, with "STOP" on it.'),
        ('"A crowd of\n2,000 people."', "A crowd of\n2,000 people."),
        ("'=My words", "=My words"),
    ],
)
def test_quotes_stay_as_typed(cell, text):
    rows = parse_captions(f"image,caption\n1,{cell}\n2,A dog.\n", "a")
    assert [row.text for row in rows] == [text, "A dog."]


@pytest.mark.parametrize(
    ("content", "role", "texts"),
    [
        ("id,prediction,reference\n1,p,r\n2,,r\n3", "prediction", ["p", "", ""]),
        ("id,prediction,reference\n1,p,r\n2,p,", "reference", ["r", ""]),
        ("id,caption,reference\n1,c,r", "prediction", ["c"]),
        ("id,caption,reference\n1,c,r", "caption", ["c"]),
        ("id,reference\n1,r", "prediction", ["r"]),
        ('[{"id": 1, "prediction": "p"}, {"id": 2, "reference": "r"}]', "prediction", ["p", ""]),
        ("id,caption_1,caption_2\n1,a,b\n2,c,", "reference", ["a", "b", "c"]),
        ('{"1": "a", "1": "b", "2": NaN}', "prediction", ["a", "b", ""]),
    ],
)
def test_each_role_reads_its_own_column(content, role, texts):
    assert [row.text for row in parse_captions(content, "a", role)] == texts


def test_valid_utf_8_is_never_taken_for_another_encoding():
    text = "file_name,caption_0,caption_1,caption_2\r\n1.jpg,A 猫 here,A 猫 猫 猫 here\r\n"
    assert decode(text.encode(), "a") == text


def test_files_of_one_name_stay_apart():
    named = ["x/2019/a.jpg", "x\\2020\\a.jpg", "b.jpg", "b.png", "p/01.jpg", "1.JPG", 1]
    assert distinct_ids(named) == ["2019/a.jpg", "2020/a.jpg", "b.jpg", "b.png", "1", "1", "1"]


def test_kaggle_marks_splits_in_three_columns(tmp_path):
    (tmp_path / "a").write_text(
        "Image_name,Paragraph,train,test,url,val\n5,A.,FALSE,FALSE,u,TRUE\n6,B.,WAHR,FALSCH,u,False\n"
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
        ('image,caption\n1,"A dog.\n2,"A cat."\n', "line 2: a quote"),
        ('image\tcaption\n1\t"STOP is on it.\n2\tA dog.\n3\tIt is 12"\n', "line 2: a quote"),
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


@pytest.mark.parametrize(
    "content", ['"A dog.\nIt runs."\n"A" cat.', '["A dog.\\nIt runs.", "\\"A\\" cat."]']
)
def test_a_candidate_may_span_lines_in_a_cell_or_a_json_list(content):
    assert candidate_lines(content) == ["A dog.\nIt runs.", '"A" cat.']


@pytest.mark.parametrize(
    "content",
    [
        '[{"image_id": 1, "caption": "A dog."}, {"image_id": 1, "caption": "A cat."}]',
        '{"id": 0, "text": "A dog."}\n{"id": 1, "text": "A cat."}',
        '{"image": "a.jpg", "captions": ["A dog.", "A cat."]}',
        '{"candidates": ["A dog.", "A cat."]}',
        "image,caption\na.jpg,A dog.\na.jpg,A cat.\n",
        "Caption\nA dog.\nA cat.\n",
    ],
)
def test_candidates_may_be_records(content):
    assert candidate_lines(content) == ["A dog.", "A cat."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"image": "a.jpg", "text": "A."}, {"image": "b.jpg", "text": "B."}]', "2 images"),
        ('[{"mine": "A dog."}]', "its columns are 'mine'"),
        ('[{"caption": "A dog."', "not valid JSON"),
        ('["A dog.", 3]', "not text"),
    ],
)
def test_json_is_never_read_as_prose(content, cause):
    with pytest.raises(ParacapError, match=cause):
        candidate_lines(content)
    assert candidate_lines('[{"mine": "A dog."}]', column="mine") == ["A dog."]


@pytest.mark.parametrize(
    ("cell", "texts"),
    [
        ("['A dog, wet.', \"It's big.\"]", ["A dog, wet.", "It's big."]),
        ("['A dog.'\n 'A cat.' 'A cow.']", ["A dog.", "A cat.", "A cow."]),
        ('["\\ud83d\\udc15 a\\/b", "A cat."]', ["🐕 a/b", "A cat."]),
        ("['A dog.',\xa0'A\ncat.']", ["A dog.", "A cat."]),
        ("('A dog.', 'A cat.')", ["A dog.", "A cat."]),
        ("[{'raw': 'A dog.', 'sentid': 1}]", ["A dog."]),
        ("[]", [""]),
        ("[blurred] A dog [brown]", ["[blurred] A dog [brown]"]),
        ("(1, 2)", ["(1, 2)"]),
    ],
)
def test_a_list_in_one_cell_is_several_captions(cell, texts):
    quoted = cell.replace('"', '""')
    assert [row.text for row in parse_captions(f'image,caption\n1,"{quoted}"', "a")] == texts


@pytest.mark.parametrize(
    "content",
    [
        '{"image/key": "a", "IIW": "Mine.", "IIW-P5B": "Other.", "IIW2": "More."}\n{}',
        'My title\nimage/key;"IIW";IIW-P5B\na;Mine.;Other.\n',
    ],
)
def test_own_columns_are_read_and_a_refusal_lists_the_columns(content):
    table = parse_table(content, "t", columns=Columns("image/key", "IIW"))
    assert [(row.id, row.text) for row in table.rows] == [("a", "Mine.")]
    assert table.reading.endswith("(image/key, IIW)")
    with pytest.raises(ParacapError, match=r"'image/key', 'IIW', 'IIW-P5B'.*--text-column"):
        parse_table(content, "t")


def test_an_own_column_counts_where_it_is_and_must_be_somewhere():
    own = Columns(text="mine")
    plain = parse_table(CSV, "plain", columns=own)
    both = parse_table("image,caption,mine\n1,No.,Yes.", "both", columns=own)
    assert (plain.rows[1].text, both.rows[0].text) == ("A dog.", "Yes.")
    check_columns(own, [plain, both])
    with pytest.raises(ParacapError, match="column 'mine'; plain has 'image_id', 'caption'"):
        check_columns(own, [plain])


def test_the_stanford_file_gives_an_images_first_paragraph():
    content = '[{"image_id": 1, "paragraph": "First."}, {"image_id": 1, "paragraph": "Again."}]'
    table = parse_table(content, "data/paragraphs_v1.json")
    assert ([row.text for row in table.rows], len(table.skipped)) == (["First."], 1)
    assert len(parse_captions(content, "mine.json")) == 2


def test_flickr30ks_quotes_are_characters_and_one_bar_is_missing():
    content = 'image_name| comment_number| comment\n1.jpg| 0| " Stop , it says\n2.jpg| 4   A dog .'
    assert [row.text for row in parse_captions(content, "a")] == ['" Stop , it says', "A dog ."]


@pytest.mark.parametrize(
    "content",
    [
        '"image_name"|" comment_number"|" comment"\n"1.jpg"|" 0"|"A ""big"" dog."\n2.jpg| 0|\n',
        '"1.jpg#0"\t"A ""big"" dog."\r\n2.jpg#0\t\r\n',
        '1.jpg#0 A "big" dog.\n\n2.jpg#0',
    ],
)
def test_flickrs_files_survive_a_spreadsheet(content):
    rows = parse_captions(content, "a")
    assert [(row.file, row.text) for row in rows] == [("1.jpg", 'A "big" dog.'), ("2.jpg", "")]
