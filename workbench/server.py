"""One process and one port: Gradio at /caption/, and Streamlit around it."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import gradio as gr
import uvicorn
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.responses import FileResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route

from core.datasets.subjects import PhotoSubject
from core.formats.photos import load_photo
from core.support import limits
from core.support.errors import ParacapError, first_line
from workbench import private
from workbench.caption.page import build_page
from workbench.context import context
from workbench.examples import examples
from workbench.guard import Guard, is_loopback
from workbench.look import ACCENT, FONTS, PALETTE, STATIC, stylesheet

_FIRST_PORT = 7860
_STREAMLIT = {
    "browser.gatherUsageStats": False,
    "client.disableDataExport": True,  # ours keeps text from running as a formula
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # with torch loaded, it is most of a rerun's time
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": limits.UPLOAD_MB,
    "theme.baseFontSize": 15,
    "theme.chartCategoricalColors": PALETTE,
    "theme.font": ", ".join(FONTS),
    "theme.light.primaryColor": ACCENT,
    "theme.dark.primaryColor": ACCENT,
    "theme.dark.backgroundColor": "#0f0f11",
}


def _caption_app() -> FastAPI:
    theme = gr.themes.Default(
        primary_hue="teal", neutral_hue="zinc", font=FONTS, font_mono=["ui-monospace", "monospace"]
    )
    most_bytes = limits.PHOTO_MB * 2**20
    private.limit_downloads(most_bytes)
    return gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        build_page(),
        "/",
        theme=theme,
        css=stylesheet(),
        head=f"<script>{(STATIC / 'caption.js').read_text(encoding='utf-8')}</script>",
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=["api"],
        max_file_size=most_bytes,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
    )


def build_app(host: str, port: int, on_ready: Callable[[], None]) -> Any:
    caption = _caption_app()

    @contextlib.asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        async with caption.router.lifespan_context(caption):  # starts Gradio's queue
            on_ready()
            yield

    routes: list[BaseRoute] = [
        *(Route(path, lambda request: RedirectResponse("/caption/")) for path in ("/", "/caption")),
        Route("/favicon.ico", lambda request: FileResponse(STATIC / "icon.svg")),
        Mount("/caption", caption),
    ]
    if not context.allow_files:
        return Starlette(routes=routes, lifespan=lifespan)

    import streamlit as st

    private.configure_streamlit(_STREAMLIT | {"server.address": host, "server.port": port})
    private.keep_streamlit_offline()
    from workbench.studio.main import main

    return st.App(main, routes=routes, lifespan=lifespan)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else range(_FIRST_PORT, _FIRST_PORT + 50):
        try:
            listener = socket.create_server((host, candidate), family=family)
        except OSError as error:
            reason = first_line(error).partition(" (while")[0]
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise ParacapError(f"cannot listen on {host}, port {candidate}: {reason}")


def _warm_up() -> None:
    """Load the model, and read the photo that the page opens on. Nothing is written or sent."""
    try:
        pipeline = context.pipeline(context.model)
        if encoder := pipeline.source.encoder:
            PhotoSubject.of(load_photo(examples()[0].path), pipeline.device).features(encoder)
    except ParacapError as error:
        print(f"paracap: {error}", file=sys.stderr)


def serve(
    host: str,
    port: int | None,
    model: str,
    device: str | None,
    browser: bool,
    allow_hosts: Sequence[str],
    allow_files: bool,
) -> None:
    context.configure(host, model, device, allow_files)
    listener = _listen(host, port)
    port = listener.getsockname()[1]
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{port}/caption/"

    def on_ready() -> None:
        print(f"paracap is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        if not context.allow_files:
            print(
                "Only the Caption page is served beyond loopback; see --allow-files.",
                file=sys.stderr,
            )
        threading.Thread(target=_warm_up, daemon=True).start()
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    names = [*allow_hosts] if is_loopback(host) else [*allow_hosts, host, socket.gethostname()]
    app = Guard(build_app(host, port, on_ready), names, any_address=not is_loopback(host))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))
    with contextlib.suppress(KeyboardInterrupt):
        server.run([listener])
    sys.stderr.flush()
    os._exit(0)  # a thread that is inside torch would abort an ordinary exit
