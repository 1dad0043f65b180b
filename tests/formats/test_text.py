import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.formats import text

TYPED = st.lists(
    st.sampled_from([*"aB.?! ,\"'(\n-", "The ", "dog", "St. ", "3.5", "é", "猫", "\ufeff"])
).map("".join)


@pytest.mark.parametrize(
    ("paragraph", "expected"),
    [
        (
            "This is a kitchen.Directly ahead is a sink.",
            ["This is a kitchen.", "Directly ahead is a sink."],
        ),
        ("It is St. Mary's church. It is old.", ["It is St. Mary's church.", "It is old."]),
        ("The wall is 3.5 feet high. It is red.", ["The wall is 3.5 feet high.", "It is red."]),
        ("It shows a W. The cap is red.", ["It shows a W.", "The cap is red."]),
        ("A DOG RUNS.IT IS FAST.", ["A DOG RUNS.", "IT IS FAST."]),
        ("It says shop.com on it.\r\nA man\nwaits.", ["It says shop.com on it.", "A man waits."]),
        ('It is red. "Stop" is on it.', ["It is red.", '"Stop" is on it.']),
        ('It says "Stop." It is red.', ['It says "Stop."', "It is red."]),
        (
            "It is approx. 3 ft. tall. It is 3 ft. The end.",
            ["It is approx. 3 ft. tall.", "It is 3 ft.", "The end."],
        ),
        (
            'It is 23.The sign says "STOP."A cat waits.',
            ["It is 23.", 'The sign says "STOP."', "A cat waits."],
        ),
        ("See www.shop.co.uk or index.html now.", ["See www.shop.co.uk or index.html now."]),
        (" . ! ", []),
    ],
)
def test_sentences_end_where_people_end_them(paragraph, expected):
    assert list(text.sentences(paragraph)) == expected


@pytest.mark.parametrize(
    ("raw", "tidy"),
    [
        (" a man 's dog , is n't big . it runs . the sky is", "A man's dog, isn't big. It runs."),
        (" a dog is", "A dog is."),
        (" he has a . the dog runs . .", "He has a. The dog runs."),
        ("iPhone on a desk", "iPhone on a desk."),
        ("", ""),
    ],
)
def test_model_output_is_tidied(raw, tidy):
    assert text.as_paragraph(raw) == tidy


def test_words_are_counted_like_the_metrics_tokens():
    assert text.words("The man’s T-shirt is red, too.") == (
        "the",
        "man",
        "'s",
        "t-shirt",
        "is",
        "red",
        "too",
    )
    assert text.repeated_trigrams(text.words("A big dog. A big dog. A big cat.")) == 3


@given(TYPED)
def test_splitting_loses_no_letter(paragraph):
    def letters(line):
        return [character for character in line if character.isalnum()]

    assert letters("".join(text.sentences(paragraph))) == letters(paragraph)


@given(TYPED | st.text())
def test_cleaning_gives_one_line_and_is_stable(paragraph):
    once = text.clean(paragraph)
    assert text.clean(once) == once
    assert len(once.splitlines()) <= 1
    assert all(text.words(sentence) for sentence in text.sentences(paragraph))


@pytest.mark.parametrize("run", [")" * 6000, "(" * 6000, "it" + "'s" * 3000, "?!" * 3000])
def test_spacy_never_gets_a_long_run_to_peel(monkeypatch, run):
    tokenizer, lengths = text._english().tokenizer, []
    search = tokenizer.suffix_search
    monkeypatch.setattr(tokenizer, "suffix_search", lambda s: lengths.append(len(s)) or search(s))
    assert text.sentences(f"A dog {run} runs. It is red.")[-1] == "It is red."
    assert text.words(f"A dog {run} runs.")[-1] == "runs"
    assert 0 < max(lengths) <= 200
