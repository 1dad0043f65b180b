"""A running server, and what a visitor does on its pages."""

import csv
import io
import subprocess
import time

import httpx

from tests.support import free_port, start_paracap


class Server:
    def __init__(self, home, *options, **process):
        self.home, self.options, self.port = home, options, free_port()
        self.process_options = process
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self.process = start_paracap(
            "serve",
            "--no-browser",
            "--port",
            self.port,
            "--home",
            self.home,
            *self.options,
            stdout=subprocess.DEVNULL,
            **self.process_options,
        )
        for _ in range(600):
            assert self.process.poll() is None
            try:
                httpx.get(self.url, timeout=60)
            except httpx.TransportError:
                time.sleep(0.2)
            else:
                return
        raise TimeoutError("the server did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


def choose(page, label, option, index=0):
    page.get_by_role("combobox", name=label).nth(index).click()
    page.get_by_role("option", name=option, exact=True).click()


def type_in(page, label, text):
    field = page.get_by_label(label, exact=True).and_(page.locator("input"))
    field.fill(text)
    field.press("Enter")


def download(page, label, index=0):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).nth(index).click()
    return started.value.path().read_bytes()


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def as_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content.encode()}


def slide(page, name, value):
    page.locator(f"#pc-{name} input[type=range]").fill(str(value))


def pick(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()
