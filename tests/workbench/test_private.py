import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gradio as gr
import httpx
import pytest
from gradio import processing_utils
from streamlit import config, net_util

from core import ParacapWarning
from workbench import private


def test_the_queue_is_calmed_where_it_can_be():
    page, bare = gr.Blocks().queue(), SimpleNamespace()
    private.calm_queue(page)
    private.calm_queue(bare)
    assert (page._queue.sleep_when_free, vars(bare)) == (0.005, {})


def test_a_photo_given_by_address_is_held_to_the_limit(monkeypatch, tmp_path):
    limits = []

    async def get(url, max_bytes=None, **more):
        limits.append(max_bytes)
        return httpx.Response(200, content=b"photo")

    name = "async_ssrf_protected_get"
    monkeypatch.setattr(processing_utils.sh, "get", get)
    monkeypatch.setattr(processing_utils, name, getattr(processing_utils, name))
    private.limit_downloads(1000)
    fetching = processing_utils.async_ssrf_protected_download("http://127.0.0.1/a.jpg", tmp_path)
    with ThreadPoolExecutor() as pool:  # Playwright may hold this thread's event loop
        pool.submit(asyncio.run, fetching).result()
    assert limits == [1000]

    monkeypatch.setattr(processing_utils, name, lambda url: None)
    with pytest.warns(ParacapWarning, match="only once fetched"):
        private.limit_downloads(1000)


def test_a_caller_counts_as_present_where_gradio_does_not_tell():
    with pytest.warns(ParacapWarning, match="runs to its end"):
        has_left = private.watch_caller()
    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, has_left()).result() is False


def test_streamlit_is_configured_by_whatever_way_is_left(monkeypatch):
    given = {}
    monkeypatch.delattr(config, "get_config_options")
    monkeypatch.setattr(config, "set_option", given.__setitem__)
    private.configure_streamlit({"server.port": 1})
    assert given == {"server.port": 1}
    monkeypatch.delattr(config, "set_option")
    with pytest.warns(ParacapWarning, match="config.toml"):
        private.configure_streamlit({"server.port": 1})


def test_streamlit_looks_up_no_address(monkeypatch):
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda: "looked up")
    private.keep_streamlit_offline()
    assert (net_util.get_external_ip(), net_util.get_internal_ip()) == (None, None)
    monkeypatch.delattr(net_util, "get_external_ip")
    with pytest.warns(ParacapWarning, match="may look up"):
        private.keep_streamlit_offline()
