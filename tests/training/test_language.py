import json
import random

import pytest
import torch

from core.formats.text import fingerprint
from core.models.checkpoint import load_model
from core.models.language import LanguageDiscriminator
from core.models.spelling import NAME, QUOTED, in_dictionary, masked_words
from core.training.faults import Faults, marks
from core.training.runs import Run
from core.training.tasks import train
from tests.support import CPU

SOUND = [
    f"A {colour} {thing} {verb} {place}."
    for colour in ("red", "small")
    for thing in ("dog", "chair", "box")
    for verb in ("sits", "is sitting", "is made of wood")
    for place in ("beside the chair", "on a box", "near the dog")
    if thing not in place
]


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        ('It reads "Qwop. Frell" in red.', f"it reads {QUOTED} in red ."),
        ("It says “STOP”", f"it says {QUOTED} ."),
        ("The man's cap says 'Go Jura'.", f"the man 's cap says {QUOTED} ."),
        ("A red Zorblax van: number 42.", f"a red {NAME} van , number 42 ."),
    ],
)
def test_quotations_and_unusual_names_are_masked(sentence, words):
    assert masked_words(sentence) == words.split()


def test_the_dictionary_knows_rare_words_and_no_made_up_ones():
    real = "okapi credenza colours centre café kitesurfer sky-blue countertops 747 's n't ,"
    assert [word for word in real.split() if not in_dictionary(word)] == []
    assert not any(map(in_dictionary, "qwop frell snib teh sky-blorf".split()))


@pytest.mark.parametrize(
    ("spoilt", "places"),
    [("a b b c .", [2]), ("a c .", [0, 1]), ("b c .", [0]), ("c b a .", [0, 2]), ("a .", [0, 1])],
)
def test_the_damage_is_marked_where_it_is(spoilt, places):
    assert marks("a b c .".split(), spoilt.split()) == places


def test_spoilt_copies_are_varied_and_never_sound():
    sound = [masked_words(sentence) for sentence in SOUND]
    faults, rng = Faults(sound), random.Random(0)
    copies = [faults.spoil(words, rng) for words in sound * 40]
    assert all(words not in sound and 0 <= min(at) <= max(at) < len(words) for words, at in copies)
    texts = {" ".join(words) for words, _ in copies}
    assert any(text.endswith("is made .") for text in texts)
    assert any(text.startswith("a red chair") and text.endswith("chair .") for text in texts)


def test_it_trains_on_caption_files_without_photos_and_resumes_exactly(tmp_path):
    for name, texts in (("main", SOUND), ("more", ["A tall tree stands in a field."])):
        rows = (json.dumps({"image_id": i, "caption": text}) for i, text in enumerate(texts))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
    changes = {"architecture": "english", "more_text": str(tmp_path / "more.jsonl"), "drawings": 1}
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    options = {"preset": "quick", "changes": changes}
    train("language", tmp_path / "main.jsonl", whole, CPU, **options)
    stop = lambda record: record["step"] and Run(broken).request_stop()  # noqa: E731
    assert (
        train("language", tmp_path / "main.jsonl", broken, CPU, listen=stop, **options) == "stopped"
    )
    train("language", None, broken, CPU, resume=True)
    model, again = (load_model(run / "last", LanguageDiscriminator, CPU) for run in (whole, broken))
    torch.testing.assert_close(model.state_dict(), again.state_dict(), rtol=0, atol=0)
    assert fingerprint("A tall tree stands in a field.") in model.seen
    alone = [model.rate([text])[0] for text in ("A dog.", SOUND[0])]
    assert model.rate(["A dog.", SOUND[0]]) == pytest.approx(alone, abs=1e-5)


def test_the_lstms_stay_in_full_precision_under_autocast():
    model, kinds = load_model("language", LanguageDiscriminator, CPU), []
    for lstm in (model.ahead, model.back):
        lstm.register_forward_hook(lambda _, given, made: kinds.append(made[0].dtype))
    with torch.autocast("cpu", torch.bfloat16):
        model([["a", "dog", "."]])
    assert kinds == [torch.float32] * 2
