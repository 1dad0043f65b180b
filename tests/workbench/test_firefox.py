"""One visit in Debian's own Firefox, through WebDriver BiDi. Playwright needs a newer or patched one."""

import itertools
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from core import Pipeline
from workbench.examples import examples

FIREFOX = shutil.which("firefox-esr")
PATIENCE = 240  # seconds
ARROW_RIGHT = "\ue014"
pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Debian's firefox-esr on the PATH")


def eventually(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return found


class Tab:
    def __init__(self, socket):
        self.socket, self.numbers = socket, itertools.count()
        self.ask("session.new", capabilities={})
        self.context = self.ask("browsingContext.create", type="tab")["context"]
        self.do("browsingContext.setViewport", viewport={"width": 1400, "height": 1000})

    def ask(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(PATIENCE))
        assert answer["type"] == "success", answer
        return answer["result"]

    def do(self, method, **params):
        return self.ask(method, context=self.context, **params)

    def open(self, url):
        self.do("browsingContext.navigate", url=url, wait="interactive")

    def query(self, selector, then=""):
        script = f"document.querySelector({json.dumps(selector)}){then}"
        target = {"context": self.context}
        return self.ask("script.evaluate", expression=script, target=target, awaitPromise=False)

    def element(self, selector):
        shared = eventually(lambda: self.query(selector)["result"].get("sharedId"))
        assert shared, selector
        return {"sharedId": shared}

    def shows(self, selector, start):
        def text():
            return self.query(selector, "?.textContent")["result"].get("value", "")

        eventually(lambda: text().startswith(start))
        assert text().startswith(start)

    def click(self, selector):
        origin = {"type": "element", "element": self.element(selector)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        steps = [move, *({"type": step, "button": 0} for step in ("pointerDown", "pointerUp"))]
        self.do("input.performActions", actions=[{"type": "pointer", "id": "a", "actions": steps}])

    def press(self, key):
        steps = [{"type": step, "value": key} for step in ("keyDown", "keyUp")]
        self.do("input.performActions", actions=[{"type": "key", "id": "b", "actions": steps}])


@contextmanager
def firefox(profile):
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--remote-debugging-port=0"], **quiet) as process:
        try:
            file = profile / "WebDriverBiDiServer.json"
            place = json.loads(eventually(lambda: file.exists() and file.read_text()))
            address = f"ws://{place['ws_host']}:{place['ws_port']}/session"
            with connect(address, proxy=None, open_timeout=PATIENCE, ping_interval=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


def test_a_photo_is_captioned_explained_and_kept_over_a_reload(server, tmp_path):
    photo, pipeline = examples()[1].path, Pipeline("updown")
    with firefox(tmp_path) as tab:
        tab.open(server.url + "/caption/")
        tab.shows("#pc-paragraph", pipeline.caption(examples()[0].path).text)
        tab.do("input.setFiles", element=tab.element("#pc-photo [type=file]"), files=[str(photo)])
        tab.click("#pc-alpha [type=range]")  # in its middle
        tab.shows("#pc-paragraph", text := pipeline.caption(photo, alpha=5).text)
        tab.click(".pc-word")
        tab.press(ARROW_RIGHT)
        tab.shows("#pc-word-note", f"“{text.split()[1]}”")
        tab.do("browsingContext.reload", wait="interactive")
        tab.shows("#pc-paragraph", text)

        tab.query("#pc-alpha .reset-button", ".click()")  # leave while work is under way
        tab.open(server.url + "/explore")
        tab.shows("[role=tab]", "Sweep")
