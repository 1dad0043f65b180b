from core.support import plugins
from workbench import launcher


def test_a_run_gets_the_servers_plugins(monkeypatch):
    monkeypatch.setattr(plugins, "loaded", ["my plugin.py"])
    assert launcher.server_options() == ["--plugin=my plugin.py"]
