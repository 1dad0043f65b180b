import subprocess
from unittest.mock import Mock

from core.support import plugins
from core.training.runs import Run
from workbench import launcher


def test_a_run_leaves_the_servers_console_on_windows(monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x8000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", Mock())
    launcher.launch(Run(tmp_path), ["train"])
    assert subprocess.Popen.call_args.kwargs["creationflags"] == 0x8000200


def test_a_run_gets_the_servers_plugins(monkeypatch):
    monkeypatch.setattr(plugins, "loaded", ["my plugin.py"])
    assert launcher.server_options() == ["--plugin=my plugin.py"]
