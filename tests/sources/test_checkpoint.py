import json
import os
import re

import pytest
import torch

from core.models.checkpoint import revision_of, save_model, weights_digest
from core.models.vlm import Vlm, VlmConfig
from core.settings import Settings
from core.sources.registry import abilities_of, settings_read
from core.sources.request import Request, steering_for
from core.sources.writer import load_writer
from core.support.errors import SettingError
from core.support.journal import Journal
from tests.support import CPU

PLAIN = Request.of(Settings())


@pytest.fixture(scope="module")
def adapter(tiny_vlm, tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("adapter")
    save_model(Vlm(VlmConfig(tiny_vlm)), folder)
    return folder


def test_each_steering_setting_has_its_own_stored_candidates():
    changes = [{}, {"prompt": "a"}, {"start_with": "a"}, {"ban": ["a"]}, {"ban": ["a", "b"]}]
    assert len({Request.of(Settings(**own)).identity for own in changes}) == len(changes)
    assert Request.of(Settings(ban=["B", "a "])) == Request.of(Settings(ban=["a", "b"]))
    assert Request.of(Settings(prefix="x", max_chars=99)) == PLAIN


def test_shipped_models_keep_their_journals_names_and_say_what_they_read():
    assert load_writer("updown", CPU).source.identity == weights_digest(revision_of("updown"))
    assert abilities_of("updown").attention and not abilities_of("smolvlm").attention
    assert settings_read("smolvlm") - settings_read("updown") == {"prompt"}
    assert settings_read("hf:x") - settings_read("openai:x") == {"alpha", "beams", "min_tokens"}


def test_stored_candidates_last_until_config_json_changes(adapter, tmp_path):
    folder, stored = tmp_path / "model", tmp_path / "candidates"
    folder.mkdir()
    for file in adapter.iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    former = Journal(stored, f"{weights_digest(revision_of(folder))} {PLAIN.identity}")
    former["photo"] = ["As release 0.1 left it."]
    assert load_writer(folder, CPU).source.journal(stored, PLAIN)["photo"] == former["photo"]

    def journal_after(change, later):
        config = json.loads((folder / "config.json").read_text())
        change(config)
        (folder / "config.json").write_text(json.dumps(config))
        os.utime(folder / "config.json", (former.path.stat().st_mtime + later,) * 2)
        return load_writer(folder, CPU).source.journal(stored, PLAIN)

    assert "photo" in journal_after(lambda config: config.update(defaults={"all": {"mml": 4}}), 1)
    assert "photo" not in journal_after(
        lambda config: config["model"].update(prompt="Alt text."), 2
    )


def test_a_prompt_acts_as_in_the_config_and_only_for_its_call(draw, adapter, tiny_vlm, tmp_path):
    save_model(Vlm(VlmConfig(tiny_vlm, "Be brief.")), tmp_path)
    settings = {"method": "greedy", "max_tokens": 6}
    prompted = draw(adapter, prompt="Be brief.", **settings)
    assert prompted == draw(tmp_path, **settings) != draw(adapter, **settings)


def test_an_adapter_goes_on_from_a_start(draw, adapter):
    heard = []
    written = draw(adapter, on_text=heard.append, candidates=4, start_with="Un café", max_tokens=5)
    assert all(re.match(r"Un café\b", text) for text in [*heard, *(own.text for own in written)])
    assert len({own.text for own in written}) == 4


@pytest.mark.parametrize("method", ["greedy", "beam", "select"])
def test_updown_starts_with_words_that_it_cannot_spell_and_obeys_a_ban(draw, method):
    settings = {"method": method, "candidates": 3, "max_tokens": 40}
    for own in draw("updown", start_with='Zorblax, the "big"', ban=["IS", "on a"], **settings):
        assert own.text.startswith('Zorblax, the "big" ')
        assert not re.search(r"(?i)\b(is|on a)\b", "".join(own.pieces))
        assert all(word.attention for word in own.words)
    assert re.search(r"\bis\b", " ".join(own.text for own in draw("updown", **settings)))


def test_no_ban_keeps_a_paragraph_from_ending(adapter):
    model = load_writer(adapter, CPU).source.model
    steering = steering_for(Request.of(Settings(ban=["end", "of"])), (), model)
    scores = steering.applied(model.banned[None], torch.tensor([model.tokenize("A dog.")]))[0]
    assert scores[model.end] == 0 and scores[model.tokenize("end of")].isinf().all()


def test_a_start_that_is_banned_is_refused():
    with pytest.raises(SettingError, match="start_with holds a banned word"):
        Request.of(Settings(start_with="A Cat", ban=["cat"]))
