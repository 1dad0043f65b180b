import json
import subprocess
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download, snapshot_download

from core.models import hub
from core.models.checkpoint import load_model, save_model
from core.models.updown import UpDown, UpDownConfig
from tests.support import CPU, start_paracap
from workbench.examples import examples

VLM_BASE = "HuggingFaceTB/SmolVLM-500M-Instruct"
NAME = "someone/model"
FILES = ["config.json", "model-1.safetensors", "model-2.safetensors", "vocab.txt"]
UNREAD = [
    "README.md",
    "consolidated.safetensors",
    "model.fp16.safetensors",
    "model.fp32-00001-of-00002.safetensors",
    "model.onnx",
    "onnx/config.json",
    "onnx/model_int8.onnx",
    "openvino/openvino_model.bin",
    "pytorch_model.bin",
    "tf_model.h5",
]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A hub with one model, whose files hold their own names."""
    state = SimpleNamespace(commit="a" * 40, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            state.asked.append(path)
            body = path.rpartition("/")[2]
            if "/tree/" in path:
                files = [
                    {"type": "file", "path": f, "size": len(f), "oid": oid(f)}
                    for f in FILES + UNREAD
                ]
                body = json.dumps(files)
            elif path.startswith("/api/"):
                body = json.dumps({"id": NAME, "sha": state.commit})
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", oid(body))
            self.send_header("X-Repo-Commit", state.commit)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body.encode())

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *words):
            pass

    def oid(text):
        return sha1(f"blob {len(text)}\0{text}".encode()).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(hub, "_located", {})
        monkeypatch.setattr(hub, "locate", hub.locate.__wrapped__)
        yield state
        server.shutdown()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("lost", FILES)
def test_any_missing_file_is_fetched_and_a_whole_model_needs_no_network(site, lost):
    (hub.locate(NAME) / lost).unlink()
    assert names(hub.locate(NAME)) == FILES
    site.asked.clear()
    assert (names(hub.locate(NAME)), site.asked) == (FILES, [])


def test_no_export_and_no_second_copy_of_the_weights_is_fetched(site):
    hub.locate(NAME)
    fetched = {path.partition(f"/resolve/{site.commit}/")[2] for path in site.asked}
    assert sorted(fetched - {""}) == FILES


def test_the_default_needs_only_its_base_and_the_word_vectors(tmp_path):
    """In a new process, offline, whose cache holds no other model."""
    for name in (VLM_BASE, hub.MINILM):
        stored = hub.locate(name).parents[1]
        (tmp_path / stored.name).symlink_to(stored)
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = ["caption", examples()[1].path, "--candidates=2", "--max-tokens=20", "--format=json"]
    process = start_paracap(*command, env=offline, stdout=subprocess.PIPE)
    [record] = json.loads(process.communicate(timeout=600)[0])
    assert process.returncode == 0 and record["sentences"][0]["truth"] is not None


def test_a_model_of_which_another_program_took_one_file_is_completed(site):
    hf_hub_download(NAME, "config.json")
    assert names(hub.locate(NAME)) == FILES


def test_another_revision_than_a_checkpoints_is_named_whenever_it_loads(site, tmp_path):
    assert (hub.revisions([NAME, str(tmp_path)]), site.asked) == ({}, [])
    hub.expect_revisions({NAME: "b" * 40}, "early")
    with pytest.warns(UserWarning, match=f"early was trained on {NAME} at revision b+, but a+ is"):
        hub.locate(NAME)
    with pytest.warns(UserWarning, match="late was") as heard:
        hub.expect_revisions(hub.revisions([NAME]), "same")
        hub.expect_revisions({NAME: "b" * 40}, "late")
    assert len(heard) == 1


def test_a_checkpoint_records_its_bases_revision(site, tmp_path):
    hub.locate(NAME)
    config = UpDownConfig(f"siglip:{NAME}", 6, ["<end>", "<unk>"], width=12)
    save_model(UpDown(config), tmp_path / "mine")
    site.commit = "b" * 40
    snapshot_download(NAME, allow_patterns=FILES)
    hub.locate(NAME)
    with pytest.warns(UserWarning, match=r"mine was trained on .* a+, but b+ is loaded"):
        load_model(tmp_path / "mine", UpDown, CPU)
