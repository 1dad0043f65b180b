from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from core.formats.text import words
from core.selection.vectors import default_vectors, file_vectors
from core.selection.wmd import WordMover
from core.support.errors import ParacapError
from tests.support import CPU, needs_gpu, random_vectors

LETTERS = list("abcdefghij")
SENTENCES = st.lists(
    st.lists(st.sampled_from(LETTERS), min_size=1, max_size=12), min_size=3, max_size=3
)


@cache
def gensims():
    keyed = pytest.importorskip("gensim.models").KeyedVectors(8)
    keyed.add_vectors(LETTERS, list(random_vectors(LETTERS).values()))
    return keyed


def matrix(sentences, vectors=random_vectors, device=None):
    return WordMover(sentences, vectors, device).distances(
        range(len(sentences)), range(len(sentences))
    )


@given(SENTENCES)
def test_exact_wmd_equals_gensims_and_is_a_metric(sentences):
    ours = matrix(sentences)
    np.testing.assert_allclose(
        ours,
        [[gensims().wmdistance(a, b, norm=False) for b in sentences] for a in sentences],
        atol=1e-5,
    )
    assert ours[0, 2] <= ours[0, 1] + ours[1, 2] + 1e-9


@settings(max_examples=25)
@given(SENTENCES)
def test_batched_wmd_is_within_one_per_cent(sentences):
    np.testing.assert_allclose(
        matrix(sentences, device=CPU), matrix(sentences), rtol=0.01, atol=1e-4
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_batched_wmd_is_within_one_per_cent_on_real_vectors(device):
    lines = [
        "A dog runs.",
        "A dog runs fast.",
        "The brown dog is running on the green grass by a tall fence.",
        "Sky.",
        "The sky is blue.",
        "The sky is very blue.",
    ]
    sentences, vectors = [words(line) for line in lines], default_vectors(CPU)
    np.testing.assert_allclose(
        matrix(sentences, vectors, torch.device(device)), matrix(sentences, vectors), rtol=0.01
    )


def test_flows_add_up_to_the_distance():
    mover = WordMover([["a", "b", "b"], ["b", "c"]], random_vectors)
    flows = mover.flows(0, 1)
    assert sum(share * far for *_, share, far in flows) == pytest.approx(
        mover.distances([0], [1]).item()
    )
    assert ("b", "b", pytest.approx(0.5), pytest.approx(0, abs=1e-6)) in flows


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("w.bin", {"binary": True}),
        ("w.vec", {}),
        ("glove.txt", {"write_header": False}),
        ("w.txt.gz", {}),
    ],
)
def test_a_users_vectors_load_and_unknown_words_cannot_win(tmp_path, name, options):
    gensims().save_word2vec_format(str(tmp_path / name), **options)
    distances = matrix([["a", "zebra"], ["b"], ["zebra"]], file_vectors(tmp_path / name))
    assert distances[0, 1] == pytest.approx(np.linalg.norm(gensims()["a"] - gensims()["b"]))
    assert not distances[2].any()


@pytest.mark.parametrize(
    "content",
    [
        "café 1 2\nb 3 4",
        "\ufeff2 2\r\ncafé 1 2 \r\nb 3 4 \r\n\r\n",
        "\ncafé\t1\t2\n  \nb 3 4\ncafé 9 9\n",
        "café 1 2\n. . . 5 6\n\xa0 7 8\nb 3 4\n",
        "café 1 2\rb 3 4\r",
    ],
)
def test_text_vectors_as_people_save_them(tmp_path, content):
    (tmp_path / "v.txt").write_bytes(content.encode())
    found = file_vectors(tmp_path / "v.txt")(["café", "b", "c"])
    assert {word: list(vector) for word, vector in found.items()} == {"café": [1, 2], "b": [3, 4]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("word", "line 1 is not a word and some numbers"),
        ("just some words", "line 1"),
        ("a 1 2\nb 1 2 3\n", "line 2 is not a word and 2 numbers"),
        ("a 1 2\nb 1\n", "line 2"),
        ("a 0,1 0,2\n", "line 1"),
        ("3 2\na 1 2\n", "ends after 1 of its 3 words"),
        ("a nan 1\n", "not finite"),
    ],
)
def test_a_file_that_is_not_vectors_is_refused(tmp_path, content, cause):
    (tmp_path / "v.txt").write_text(content)
    with pytest.raises(ParacapError, match=rf"v\.txt: .*{cause}"):
        file_vectors(tmp_path / "v.txt")


def test_distances_between_many_words_are_those_of_their_vectors():
    names = [f"w{number:03}" for number in range(600)]
    first, last = random_vectors([names[0], names[-1]]).values()
    mover = WordMover([[name] for name in names], random_vectors)
    assert mover.distances([599], [0])[0, 0] == pytest.approx(np.linalg.norm(first - last))
