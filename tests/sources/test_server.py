import base64
import io
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import time
import traceback

import pytest
from PIL import Image

from core import check
from core.sources.writer import load_writer
from core.support.errors import ParacapError, ParacapWarning, SettingError
from tests.chat_server import KEY, MODEL, choices, fault, load_afresh, obliging
from tests.support import CPU, ball_photo, free_port, write_ball_photos


def texts(paragraphs):
    return [paragraph.text for paragraph in paragraphs]


def test_one_request_carries_the_photo_and_the_settings(mock, draw):
    settings = {"candidates": 3, "seed": 7, "temperature": 0.5, "top_p": 0.9, "prompt": "Be brief."}
    written = draw(MODEL, **settings)
    assert texts(written) == [f"Ball 7 {i} is red." for i in range(3)]
    assert [word.text for word in written[0].words] == ["Ball", "7", "0", "is", "red."]
    assert draw(MODEL, alpha=9, min_tokens=5, **settings) == written  # and nothing is asked again
    [body] = mock.asked
    [turn] = body.pop("messages")
    photo, text = turn["content"]
    sent = Image.open(io.BytesIO(base64.b64decode(photo["image_url"]["url"].partition(",")[2])))
    assert (sent.size, text["text"], mock.keys) == ((96, 64), "Be brief.", [f"Bearer {KEY}"])
    expected = {"n": 3, "seed": 7, "temperature": 0.5, "top_p": 0.9, "max_tokens": 175}
    assert body == expected | {"model": "llava:7b"}


def test_a_server_that_ignores_n_is_asked_again_with_other_seeds(mock, draw):
    mock.answer = lambda body: obliging(body | {"n": 1})
    assert len(set(texts(draw(MODEL, candidates=4)))) == len(mock.asked) == 4


def test_a_server_that_always_says_the_same_is_reported_and_not_pressed(mock, draw):
    mock.answer = choices("A ball.")
    with pytest.warns(ParacapWarning, match="every candidate of llava:7b is the same"):
        assert texts(draw(MODEL, candidates=3)) == ["A ball."] * 3
    assert len(mock.asked) == 3


def test_options_that_a_server_refuses_are_left_out_from_then_on(mock, draw):
    complaints = {
        "n": "Only one completion choice is allowed",
        "seed": "Unknown name 'seed'",
        "max_tokens": "Use 'max_completion_tokens' instead.",
    }
    mock.answer = lambda body: next(
        (fault(400, text) for name, text in complaints.items() if name in body), obliging(body)
    )
    with pytest.warns(ParacapWarning, match="seed has no effect"):
        assert len(draw(MODEL, candidates=2)) == 2
    assert [body.get("max_completion_tokens") for body in mock.asked] == [None] * 3 + [175] * 2


@pytest.mark.parametrize(
    "trouble",
    [fault(429, "slow down"), fault(503, "loading"), None, choices(""), choices(None), choices()],
)
def test_a_passing_fault_is_outlasted(mock, draw, monkeypatch, trouble):
    monkeypatch.setenv("PARACAP_TIMEOUT", "0.5" if trouble is None else "60")
    mock.script = [trouble]
    assert texts(draw(MODEL, method="greedy")) == ["Ball None 0 is red."]
    assert mock.asked[-1]["temperature"] == 0


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (fault(429, "slow down"), "answered 429: slow down"),
        (fault(404, f"no such model for\n{KEY}"), r"answered 404: no such model for \[key\]"),
        (fault(400, "no images here"), "answered 400: no images here"),
        (fault(401, f"Wrong key {KEY[:9]}***"), "does not accept OPENAI_API_KEY"),
        (None, "no reply in 0.1 seconds; PARACAP_TIMEOUT"),
        (choices(" "), "replies of llava:7b were empty"),
        (choices("<think>A ball. Or", finish="length"), "raise max_tokens"),
        (choices("A red ball that", finish="length"), "raise max_tokens"),
        ((200, "<html>"), "did not answer as a chat server does"),
        ((200, {"choices": [3]}), "did not answer as a chat server does"),
    ],
)
def test_a_lasting_fault_names_the_photo_and_never_the_key(
    mock, draw, monkeypatch, answer, message
):
    if answer is None:
        monkeypatch.setenv("PARACAP_TIMEOUT", "0.1")
        monkeypatch.setattr("core.sources.chat._RETRIES", 0)
    mock.answer = answer
    with pytest.raises(ParacapError, match=rf"\Ared.png: [^\n]*{message}[^\n]*\Z") as raised:
        draw(MODEL)
    assert KEY[:9] not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("reply", "finish", "text"),
    [
        ("A ball lies here. The wall is", "length", "A ball lies here."),
        ("A ball lies here. The wall is white", "stop", "A ball lies here. The wall is white."),
        ("<think>Hm.</think>\nA **red** `ball`.", "stop", "A red ball."),
        (
            "Sure! Here it is:\n\n## Scene\n\n- a *red* ball\n- a wall\n\n1. It is [day](x).",
            "stop",
            "A red ball. A wall. It is day.",
        ),
        ([{"type": "text", "text": "A ball."}], "stop", "A ball."),
        (f"It says {KEY} here.", "stop", "It says [key] here."),
    ],
)
def test_a_reply_becomes_plain_whole_sentences(mock, draw, reply, finish, text):
    mock.answer = choices(reply, finish=finish)
    assert texts(draw(MODEL, method="sample")) == [text]


def test_steering_is_asked_for_and_enforced(mock, draw):
    mock.script = [
        choices("a photo of a ball. A CAT sits. Cats purr.", "A photo of a cat. It is day."),
        choices("The wall."),
    ]
    written = draw(MODEL, candidates=2, start_with="A photo of", ban=["cat"])
    assert texts(written) == ["A photo of a ball. Cats purr.", "A photo of the wall."]
    instruction = mock.asked[0]["messages"][0]["content"][1]["text"]
    assert '"A photo of"' in instruction and "words: cat" in instruction


def test_a_photo_goes_only_to_the_operators_address(mock, draw, monkeypatch):
    mock.answer = 307, "", {"location": f"{mock.url}/elsewhere"}
    with pytest.raises(ParacapError, match="a redirect"):
        draw(MODEL)
    assert len(mock.asked) == 1
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setattr("openai.OpenAI", None)  # no client may even be made
    for address in (None, "", " "):
        with pytest.raises(SettingError, match="--base-url or OPENAI_BASE_URL"):
            draw(MODEL, base_url=address)
    for address in (mock.url[7:], "http://", mock.url.replace("//", f"//me:{KEY}@")):
        with pytest.raises(SettingError, match="the base URL") as raised:
            draw(MODEL, base_url=address)
        assert KEY not in str(raised.value)


def test_yes_probabilities_come_from_logprobs_or_else_the_answer(mock):
    likeliest = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "The": 0.1}
    top = [{"token": token, "logprob": math.log(p)} for token, p in likeliest.items()]
    mock.script = [
        choices("Yes", logprobs={"content": [{"top_logprobs": top}]}),
        fault(400, "not supported"),
        choices("**No**, it is red."),
        choices("yes."),
        choices("Nothing shows that."),
    ]
    source = load_writer(MODEL, CPU).source
    found = source.yes_probabilities(
        ball_photo("red"), ["A ball.", "It is blue.", "Round.", "Old."]
    )
    assert found == pytest.approx([0.75, 0, 1, 0.5])
    assert ["logprobs" in body for body in mock.asked] == [True, True, False, False, False]
    assert '"Old."' in mock.asked[-1]["messages"][0]["content"][1]["text"]
    with pytest.raises(ParacapError, match="neither yes nor no"):
        source.yes_probabilities(ball_photo("red"), ["A ball.", "A wall."])


def test_one_failed_photo_stops_no_other_and_alone_is_asked_for_again(
    mock, paracap, tmp_path, home, monkeypatch
):
    photos = write_ball_photos(tmp_path / "photos", 3)
    monkeypatch.delenv("OPENAI_BASE_URL")
    command = ["caption", photos, "--model", MODEL, "--base-url", mock.url, "--method", "greedy"]
    command += ["--format", "json", "--alpha", "3"]
    mock.script = [obliging, fault(404, f"not for {KEY}")]
    first = paracap(*command)
    assert first.code == 1 and ["error" in r for r in json.loads(first.out)] == [False, True, False]
    assert "alpha" in first.err and "no effect" in first.err
    stored = "".join(path.read_text() for path in home.rglob("*.jsonl"))
    assert stored and KEY not in first.out + first.err + stored
    monkeypatch.setattr("core.sources.writer._writer", load_afresh())
    assert (paracap(*command).code, len(mock.asked)) == (0, 4)


def test_a_real_server(draw, tiny_vlm, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    port, log = free_port(), tmp_path / "log"
    folder = shutil.copytree(tiny_vlm, tmp_path / "model")
    (folder / "generation_config.json").write_text(
        '{"do_sample": true}'
    )  # or it ignores temperature
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=environment) as server,
    ):
        try:
            while True:
                assert server.poll() is None, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            # Random weights end no sentence before they are cut off.
            monkeypatch.setattr("core.sources.server.is_finished", lambda text: True)
            model, address = f"openai:{folder}", f"http://127.0.0.1:{port}/v1"
            written = draw(model, base_url=address, candidates=2, max_tokens=8)
        finally:
            server.kill()
    assert len(set(texts(written))) == 2


def test_another_server_with_a_model_of_that_name_is_asked_anew(mock, monkeypatch):
    mock.script = [choices("Yes"), choices("No")]
    first = check(ball_photo("red"), ["A ball lies there."], checker=MODEL)
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url.replace("/v1", "/other/v1"))
    assert (first, check(ball_photo("red"), ["A ball lies there."], checker=MODEL)) == ([1], [0])
