import pytest

from core.sources.given import plain
from core.sources.registry import SOURCES, register_source, settings_read
from core.support.errors import ParacapError


@pytest.fixture(autouse=True)
def unregister():
    yield
    if "mine" in SOURCES:
        SOURCES.remove("mine")


@pytest.mark.parametrize(
    "text",
    [
        "a man . he wears a hat",
        "A sign reads <stop> & 2 * 3 = 6 in snake_case_words.",
        "Number 7 is a #1 fan: see a.com/x_y_z.",
        "1990. That is the year on the sign.",
    ],
)
def test_plain_text_stays_as_it_is(text):
    assert plain(text) == plain("     " + text) == text


def test_markdown_marks_go():
    text = "# Title\n**Scene**\n\nA **big** _dog_\nruns. It has:\n* **Fur:** brown\n* a tail\n\n> It is `day`."
    assert plain(text) == "A big dog runs. Fur: brown. A tail. It is day."
    assert plain("```text\nA dog.\n```") == "A dog."


def test_a_function_is_a_source_and_cannot_get_past_a_ban(draw):
    @register_source("mine", prompt=False)
    def mine(photo, request, model):
        """Counts."""
        return [
            f"The {model} is {photo.width} wide. A **Cat** is {n}." for n in range(request.count)
        ]

    assert SOURCES["mine"].help == "Counts." and not {"alpha", "prompt"} & settings_read("mine")
    assert draw("mine:ball", candidates=2)[1].text == "The ball is 96 wide. A Cat is 1."
    assert draw("mine:ball", ban=["cat"], start_with="The ball")[0].text == "The ball is 96 wide."
    with pytest.raises(ParacapError, match="no sentence without a banned word"):
        draw("mine", ban=["is"])
    with pytest.raises(ParacapError, match="no opening without a banned word"):
        draw("mine:ball", start_with="The ball is 96 wide. A Cat", ban=["0", "1"], candidates=2)
    with pytest.raises(ParacapError, match="no paragraph that starts with 'The bal'"):
        draw("mine:ball", start_with="The bal")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda photo, request: 1 / 0, r"failed \(division by zero\)"),
        (lambda photo, request: [None], "must return a list of paragraphs"),
        (lambda photo, request: [], "gave no paragraph"),
    ],
)
def test_a_faulty_function_fails_one_photo_by_name(draw, function, message):
    register_source("mine")(function)
    with pytest.raises(ParacapError, match=f"red.png: the source mine {message}"):
        draw("mine")


def test_a_file_is_a_source_as_it_is_now(draw, tmp_path):
    for text in ("A *dog*.\n\nA cat.\n", "A cow.\nA hen."):
        (tmp_path / "own.txt").write_text(text)
        written = draw(f"text:{tmp_path / 'own.txt'}")
        assert [own.text for own in written] == list(
            filter(None, text.replace("*", "").split("\n"))
        )
