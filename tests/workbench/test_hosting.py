"""One server behind a password: who gets in, and what happens to the work of those who leave."""

import json
import socket
import threading
import time
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import ball_photo
from tests.workbench.support import Server, as_file
from workbench.examples import examples

PASSWORD = "grüße: 鍵"
AUTH = ("anyone", PASSWORD)
BASIC = "Basic " + b64encode(f"anyone:{PASSWORD}".encode()).decode()
API = "/caption/gradio_api"
WRITTEN = "A photo is 600 wide, with no password."


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def sites():
    """Two other sites' addresses. Each page holds a frame of the address in its query."""

    class Framing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            inner = self.path.partition("?")[2]
            self.wfile.write(f'<iframe src="{inner}" width=1200 height=700></iframe>'.encode())

        def log_message(self, *parts):
            pass

    with ExitStack() as stack:
        addresses = []
        for _ in range(2):
            site = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Framing))
            threading.Thread(target=site.serve_forever, daemon=True).start()
            stack.callback(site.shutdown)
            addresses.append(f"http://127.0.0.1:{site.server_port}")
        yield addresses


@pytest.fixture(scope="module")
def hosted(tmp_path_factory, sites):
    home = tmp_path_factory.mktemp("hosted")
    options = ["--model=endless", f"--plugin={Path(__file__).with_name('endless.py')}"]
    options += [f"--allow-frame={sites[0]}"]
    environment = {"PARACAP_PASSWORD": PASSWORD, "GRADIO_TEMP_DIR": str(home / "received")}
    with (home / "log").open("w") as log:
        server = Server(home, *options, env=environment, stderr=log)
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def quiet(hosted):
    """After its first line, the server has nothing to say."""
    before = len((hosted.home / "log").read_text())
    yield
    httpx.get(hosted.url + "/favicon.ico", auth=AUTH, timeout=60)
    log = (hosted.home / "log").read_text()
    assert log[before:] == "" and PASSWORD not in log


@pytest.fixture
def http(hosted):
    with httpx.Client(base_url=hosted.url, auth=AUTH, timeout=60) as client:
        yield client


@pytest.fixture
def photo(http):
    [path] = http.post(f"{API}/upload", files={"files": examples()[0].path.read_bytes()}).json()
    return {"path": path, "meta": {"_type": "gradio.FileData"}}


@pytest.fixture
def signed_in(browser):
    context = browser.new_context(http_credentials={"username": "guest", "password": PASSWORD})
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()


def call(photo, mark=""):
    return {"data": [photo, {"method": "greedy", "prompt": str(mark)}]}


def open_request(server, line, headers=(), body=b""):
    connection = socket.create_connection(("127.0.0.1", server.port))
    lines = [f"{line} HTTP/1.1", "Host: localhost", f"Authorization: {BASIC}", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode() + body)
    return connection


def upload_in_studio(page, frame):
    with page.expect_response(lambda reply: reply.request.method == "PUT") as upload:
        frame.locator("input[type=file]").first.set_input_files(as_file("photos.zip", "no zip"))
    return upload.value.status


def test_the_caption_page_works_behind_the_password_and_loads_no_other_page(
    hosted, signed_in, tmp_path
):
    signed_in.goto(hosted.url)
    expect(signed_in.locator("#pc-paragraph")).to_contain_text(WRITTEN)
    ball_photo("red").resize((123, 80)).save(tmp_path / "ball.png")
    signed_in.locator("#pc-photo").get_by_label("Remove Image").click()
    signed_in.locator("#pc-photo input[type=file]").set_input_files(tmp_path / "ball.png")
    expect(signed_in.locator("#pc-paragraph")).to_contain_text("123 wide")
    signed_in.wait_for_function("document.querySelector('#pc-photo img')?.naturalWidth == 123")
    if psutil.LINUX:  # Streamlit's messages are protocol buffers, which have a compiled library
        loaded = [part.path for part in psutil.Process(hosted.process.pid).memory_maps()]
        assert not [path for path in loaded if "/google/_upb/" in path]


def test_a_studio_page_works_behind_the_password(hosted, signed_in):
    signed_in.goto(hosted.url + "/train")
    expect(signed_in.locator(".pc-nav [aria-current]")).to_have_text("Train")
    assert upload_in_studio(signed_in, signed_in) == 204


def test_only_a_named_site_can_frame_the_pages(hosted, signed_in, sites):
    signed_in.goto(f"{sites[0]}/?{hosted.url}/caption/")
    frame = signed_in.frame_locator("iframe")
    expect(frame.locator("#pc-paragraph")).to_contain_text(WRITTEN)
    frame.get_by_role("link", name="Train").click()
    expect(frame.locator(".pc-nav [aria-current]")).to_have_text("Train")
    signed_in.context.clear_cookies()  # as in a frame of another domain
    assert upload_in_studio(signed_in, frame) == 204
    with signed_in.expect_console_message(lambda line: "frame-ancestors" in line.text):
        signed_in.goto(f"{sites[1]}/?{hosted.url}/caption/")


def test_every_page_endpoint_and_file_needs_the_password(hosted, http, photo):
    paths = ["/", "/caption/", "/caption/config", f"{API}/info", f"{API}/file={photo['path']}"]
    paths += ["/favicon.ico", "/explore", "/compare", "/batch", "/train", "/_stcore/health"]
    for path in paths:
        assert http.get(path, auth=None).status_code == 401, path
        assert http.get(path, auth=("anyone", "grüße")).status_code == 401, path
        assert http.get(path).status_code in (200, 307), path
    for path in (f"{API}/upload", f"{API}/call/caption", f"{API}/run/caption", "/review/"):
        assert http.post(path, json=call(photo), auth=None).status_code == 401, path


def test_the_websocket_needs_the_password(hosted):
    address = f"ws://127.0.0.1:{hosted.port}/_stcore/stream"
    with pytest.raises(InvalidStatus) as refusal:
        connect(address, open_timeout=60)
    assert refusal.value.response.status_code == 401
    with connect(address, additional_headers={"Authorization": BASIC}, open_timeout=60) as opened:
        assert opened.ping().wait(60)


def test_abandoned_calls_in_the_queue_are_cancelled(hosted, http, photo, tmp_path):
    with ExitStack() as callers:
        for number in range(6):  # four run, and two wait
            started = http.post(
                f"{API}/call/caption", json=call(photo, tmp_path / f"{number}.began")
            )
            address = f"{API}/call/caption/{started.json()['event_id']}"
            caller = callers.enter_context(open_request(hosted, f"GET {address}"))
            assert caller.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: len(list(tmp_path.glob("*.began"))) == 4)
    wait_until(lambda: len(list(tmp_path.glob("*.ended"))) == 4)
    later = http.post(f"{API}/call/caption", json=call(photo)).json()["event_id"]
    assert WRITTEN in http.get(f"{API}/call/caption/{later}").text
    assert len(list(tmp_path.glob("*.began"))) == 4


def test_an_abandoned_direct_call_is_cancelled(hosted, http, photo, tmp_path):
    body = json.dumps(call(photo, tmp_path / "call.began")).encode()
    headers = ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    with open_request(hosted, f"POST {API}/run/caption", headers, body):
        wait_until((tmp_path / "call.began").exists)
    wait_until((tmp_path / "call.ended").exists)
    assert WRITTEN in http.post(f"{API}/run/caption", json=call(photo)).text


def test_a_client_signs_in_and_can_cancel_its_job(hosted, tmp_path):
    client = Client(hosted.url + "/caption/", verbose=False, httpx_kwargs={"auth": AUTH})
    photo = handle_file(examples()[0].path)
    job = client.submit(*call(photo, tmp_path / "job.began")["data"], api_name="/caption")
    wait_until(lambda: (tmp_path / "job.began").exists() and job.communicator.event_id)
    job.cancel()
    wait_until((tmp_path / "job.ended").exists)
    assert client.predict(*call(photo)["data"], api_name="/caption")["caption"] == WRITTEN
    client.close()


def test_an_abandoned_upload_leaves_nothing(hosted):
    def unfinished():
        return [path for path in (hosted.home / "received").glob("*") if path.is_file()]

    headers = ["Content-Type: multipart/form-data; boundary=b", "Content-Length: 1000000"]
    part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n'
    with open_request(hosted, f"POST {API}/upload", headers, part + bytes(1000)):
        wait_until(unfinished)
    wait_until(lambda: not unfinished())
