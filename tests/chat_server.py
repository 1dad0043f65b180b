"""A chat server on this machine, whose answers a test writes."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core.sources import writer

KEY = "sk-test-0123456789"
MODEL = "openai:llava:7b"


def choices(*texts, finish="stop", **more):
    listed = [{"message": {"content": text}, "finish_reason": finish} | more for text in texts]
    return 200, {"choices": listed}


def fault(status, message):
    return status, {"error": {"message": message}}, {"retry-after-ms": "1"}


def obliging(body):
    return choices(*(f"Ball {body.get('seed')} {i} is red." for i in range(body.get("n", 1))))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        mock.asked.append(body)
        mock.keys.append(self.headers["authorization"])
        answer = mock.script.pop(0) if mock.script else mock.answer
        if answer is None:  # silence, until the client hangs up
            self.rfile.read(1)
            return
        status, content, *headers = answer(body) if callable(answer) else answer
        self.send_response(status)
        for name, value in {"content-type": "application/json", **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    def log_message(self, *given):
        pass


@pytest.fixture
def mock(monkeypatch):
    """A chat server that gives the answers of `script` in turn, and then `answer`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.keys, server.script, server.answer = [], [], [], obliging
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setattr("core.sources.writer._writer", load_afresh())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def load_afresh():
    return cache(writer._writer.__wrapped__)  # a port may come round again
