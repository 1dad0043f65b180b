import sys

import pytest

from core.selection.vectors import file_vectors
from core.support.errors import ParacapError


def test_vectors_that_know_few_or_none_of_the_words_say_so(tmp_path):
    (tmp_path / "v.txt").write_text("hund 1 2\nbus 3 4\n")
    look_up = file_vectors(tmp_path / "v.txt")
    with pytest.raises(ParacapError, match="knows 0 of the candidates' 2 words"):
        look_up(["a", "dog"])
    with pytest.warns(UserWarning, match=r"knows 1 of the candidates' 3 words.*a, red"):
        assert list(look_up(["a", "bus", "red"])) == ["bus"]


def test_only_binary_vectors_need_gensim(tmp_path, monkeypatch):
    for module in ("gensim", "gensim.models", "gensim.utils"):
        monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / "v.txt").write_text("dog 1 2\n")
    assert list(file_vectors(tmp_path / "v.txt")(["dog"])["dog"]) == [1, 2]
    with pytest.raises(ParacapError, match=r"needs gensim.*use a text file"):
        file_vectors(tmp_path / "v.bin")
