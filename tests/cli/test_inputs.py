import json

import pytest

TEXTS = ["A brown dog runs.", "A red bus waits.", "Two skiers rest."]
SHUFFLED = [
    {"image_id": n, "file_name": f"photos/{i + 1}.jpg", "caption": TEXTS[i]}
    for n, i in enumerate([2, 0, 1], start=1)
]


@pytest.mark.parametrize(
    ("references", "options", "reading"),
    [
        ("image,caption\n{}.jpg,{}", [], "CSV (image, caption)"),
        ("filename,raw\n{}.jpg,\"['{}', 'Other.']\"", [], "CSV (filename, raw)"),
        (
            "key/a,IIW,text\n{}.jpg,{},No.",
            ["--image-column=key/a", "--text-column=IIW"],
            "(key/a, IIW)",
        ),
    ],
)
def test_perfect_predictions_score_100(
    paracap, tmp_path, monkeypatch, references, options, reading
):
    monkeypatch.setenv("PATH", "")  # BLEU needs no Java
    header, row = references.split("\n")
    rows = [row.format(n, text) for n, text in enumerate(TEXTS, start=1)]
    (tmp_path / "r.csv").write_text("\n".join([header, *rows]))
    (tmp_path / "p.json").write_text(json.dumps(SHUFFLED))
    files = ["--references", tmp_path / "r.csv", "--predictions", tmp_path / "p.json"]
    result = paracap("evaluate", *files, *options, "--format=json")
    summary = json.loads(result.out)
    assert (summary["images"], summary["BLEU-1"]) == (3, pytest.approx(100))
    assert reading in result.err
    refusal = paracap("evaluate", *files, *options[:1], "--text-column=typo")
    assert (refusal.code, "'image_id', 'file_name', 'caption'" in refusal.err) == (2, True)
