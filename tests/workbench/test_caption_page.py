import base64
import re

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect
from starlette.testclient import TestClient

from core import Pipeline
from tests.support import ball_photo
from tests.workbench.support import pick, slide
from workbench.context import context
from workbench.examples import examples
from workbench.guard import Guard
from workbench.server import build_app


def upload(page, path):
    page.locator("#pc-photo").get_by_label("Remove Image").click()
    expect(page.get_by_text("Drop a photo")).to_be_visible()
    page.locator("#pc-photo input[type=file]").set_input_files(path)


def written(photo, **settings):
    return Pipeline("updown").caption(photo, **settings).text


def test_an_upload_is_captioned_and_each_slider_changes_it(visit, server, tmp_path):
    photo, exif = tmp_path / "кошка 1.heic", Image.Exif()
    exif[0x0112] = 6
    Image.open(examples()[1].path).transpose(Image.Transpose.ROTATE_90).save(
        photo, exif=exif.tobytes()
    )
    page = visit("/")
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_have_text(written(examples()[0].path))
    upload(page, photo)
    texts, settings = [written(photo)], {}
    expect(paragraph).to_have_text(texts[0])
    record = Client(server.url + "/caption/", verbose=False).predict(
        handle_file(photo), {}, api_name="/caption"
    )
    assert (record["caption"], record["image"]) == (texts[0], photo.name)

    for name, value in (("alpha", 0), ("mml", 11), ("threshold", 5)):
        slide(page, name, value)
        settings[name] = value
        texts.append(written(photo, **settings))
        expect(paragraph).to_have_text(texts[-1])
    assert len(set(texts)) == 4
    expect(page.locator(".pc-card").first.locator("mark").first).to_be_visible()


def test_a_photo_is_read_by_content_whether_picked_or_dropped(visit):
    page, picked, dropped = visit("/caption/"), examples()[1].path, examples()[3].path
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_be_visible()
    upload(page, {"name": "a.dat", "mimeType": "application/x-a", "buffer": picked.read_bytes()})
    expect(paragraph).to_have_text(written(picked))

    def drop(name, content):
        page.locator("#pc-photo").get_by_label("Remove Image").click()
        expect(page.get_by_text("Drop a photo")).to_be_visible()
        carried = page.evaluate_handle(
            """([name, text]) => {
              const carried = new DataTransfer();
              carried.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
              return carried;
            }""",
            [name, base64.b64encode(content).decode()],
        )
        page.get_by_text("Drop Image Here").dispatch_event("drop", {"dataTransfer": carried})

    drop("photo", dropped.read_bytes())
    expect(paragraph).to_have_text(written(dropped))
    drop("<u>x.dat", b"words")
    expect(page.locator(".pc-error")).to_contain_text("x.dat: not a photo")
    expect(page.locator("u")).to_have_count(0)


def test_a_number_can_be_retyped(visit):
    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    box = page.locator("#pc-alpha input[type=number]")
    with page.expect_response(lambda response: "queue/join" in response.url):
        box.fill("")
    box.fill("0")
    expect(page.locator("#pc-paragraph")).to_have_text(written(examples()[0].path, alpha=0))
    expect(page.locator(".toast-body")).to_have_count(0)


def test_the_paragraph_is_steered(visit):
    page, photo, settings = visit("/caption/"), examples()[0].path, {}
    paragraph = page.locator("#pc-paragraph")
    expect(paragraph).to_be_visible()
    page.get_by_text("Steering").click()
    expect(page.locator("#pc-prompt")).to_contain_text("no effect with this model")
    expect(page.locator("#pc-prompt input")).to_be_disabled()
    for name, typed, value in (
        ("start_with", "Here", "Here"),
        ("ban", "table, Cup", ["table", "cup"]),
        ("prefix", "<u>ohwx</u>,", "<u>ohwx</u>,"),
        ("suffix", "#tea", "#tea"),
        ("max_chars", "125", 125),
    ):
        page.locator(f"#pc-{name} input").fill(typed)
        page.locator(f"#pc-{name} input").press("Enter")
        settings[name] = value
        expect(paragraph).to_have_text(written(photo, **settings))
    expect(page.locator(".pc-word").first).to_have_text("Here")
    page.locator("#pc-max_chars input").fill("24")
    expect(page.locator(".pc-warning").first).to_contain_text("cut short")


def test_the_camera_takes_a_photo(visit):
    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    before = page.locator(".pc-gaze img").get_attribute("src")
    page.get_by_label("Capture from camera").click()
    page.get_by_text("Click to Access Webcam").click()
    page.wait_for_function("document.querySelector('#pc-photo video')?.currentTime > 0.5")
    page.get_by_label("capture photo").click()
    expect(page.locator(".pc-gaze img")).not_to_have_attribute("src", before)


def test_words_and_sentences_explain_themselves(visit):
    page = visit("/caption/")
    word = page.locator(".pc-word").last
    expect(page.locator(".pc-won[data-why*=RS]").first).to_be_attached()  # the last stage
    word.click()
    expect(page.locator("#pc-word-note")).to_contain_text(
        f"“{word.inner_text().rstrip('.')}”: the framed region"
    )
    page.locator(".pc-grid [data-why]:not(.pc-won)").nth(1).click()
    expect(page.locator(".pc-why")).to_contain_text("LS")
    page.get_by_role("tab", name="Score table").click()
    page.locator(".pc-scores th", has_text="LS").click()
    scores = [
        float(text) for text in page.locator(".pc-scores tbody td:nth-child(4)").all_inner_texts()
    ]
    assert len(scores) > 20
    assert scores == sorted(scores, reverse=True)


def test_a_slow_model_streams_a_draft_first(visit):
    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    pick(page, "Model", "smolvlm")
    expect(page.locator(".pc-draft")).to_contain_text(re.compile(r"\w+ \w+ \w+"))
    expect(page.locator("[data-why*=Agreement]").first).to_be_attached()
    expect(page.locator("#pc-paragraph")).to_contain_text("coffee")
    expect(page.locator(".pc-gaze")).to_have_count(0)


def test_two_visitors_share_nothing_and_a_bad_file_is_named_as_typed(visit, tmp_path):
    one, other = visit("/caption/"), visit("/caption/")
    opening = written(examples()[0].path)
    expect(one.locator("#pc-paragraph")).to_have_text(opening)
    upload(one, examples()[3].path)
    slide(one, "alpha", 7)
    expect(one.locator("#pc-paragraph")).to_have_text(written(examples()[3].path, alpha=7))
    slide(other, "threshold", 5)
    expect(other.locator("#pc-paragraph")).to_have_text(written(examples()[0].path, threshold=5))

    upload(other, {"name": "a & b.jpg", "mimeType": "image/jpeg", "buffer": b"words"})
    expect(other.locator(".pc-error")).to_contain_text("b.jpg: not a photo")
    expect(one.locator("#pc-paragraph")).to_have_text(written(examples()[3].path, alpha=7))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alpha": -1}, "from 0 to 100"),
        ({"model": "../trained/updown"}, "no such model"),
        ({"vectors": "a.txt"}, "cannot be set"),
        ({"checker": "hf:mine"}, "cannot be set"),
        ({"model": "text:a.txt"}, "no such model"),
        ({"photo": 1}, "unknown setting"),
    ],
)
def test_the_endpoint_refuses_bad_settings(server, tmp_path, settings, cause):
    ball_photo("red").save(tmp_path / "a.png")
    client = Client(server.url + "/caption/", verbose=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/caption"]
    with pytest.raises(AppError, match=cause):
        client.predict(handle_file(tmp_path / "a.png"), settings, api_name="/caption")


def test_the_endpoint_is_steered_warns_and_replays_its_record(server):
    client, photo = Client(server.url + "/caption/", verbose=False), examples()[0].path
    steering = {"start_with": "A cup", "ban": ["table"], "max_chars": 125, "suffix": "#tea"}
    record = client.predict(handle_file(photo), steering | {"prompt": "Hi."}, api_name="/caption")
    assert record["caption"] == written(photo, **steering)
    assert record["warnings"] == ["prompt has no effect with updown"]
    assert client.predict(handle_file(photo), record["settings"], api_name="/caption") == record


def test_the_endpoint_reads_only_uploads(server, tmp_path):
    ball_photo("red").save(tmp_path / "private.png")
    address = server.url + "/caption/gradio_api/call/caption"
    for file in ({"meta": {"_type": "gradio.FileData"}}, {}):
        started = httpx.post(
            address, json={"data": [file | {"path": str(tmp_path / "private.png")}, {}]}
        )
        assert (
            "event: complete"
            not in httpx.get(f"{address}/{started.json().get('event_id')}", timeout=60).text
        )


def test_a_foreign_host_name_is_refused(server):
    assert (
        httpx.get(server.url + "/caption/", headers={"Host": "paracap.example"}).status_code == 400
    )
    assert (
        httpx.get(
            server.url + "/caption/", headers={"Host": f"localhost:{server.port}"}
        ).status_code
        == 200
    )


def test_beyond_loopback_only_the_caption_page_is_served(monkeypatch):
    monkeypatch.setattr(context, "allow_files", True)
    context.configure("0.0.0.0", "updown", None, allow_files=False)
    client = TestClient(
        Guard(build_app("0.0.0.0", 80, lambda: None), ["testserver"], any_address=True)
    )
    assert "Explore" not in client.get("/caption/").raise_for_status().text
    assert {
        client.get(path).status_code for path in ("/train", "/batch", "/explore", "/_stcore/health")
    } == {404}
    context.configure("0.0.0.0", "updown", None, allow_files=True)
    assert context.allow_files
