"""One process and one port: Gradio at /caption/, and Streamlit around it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import gradio as gr
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.support import limits
from workbench import private
from workbench.caption.page import build_page
from workbench.context import context
from workbench.look import ACCENT, FONTS, PALETTE, STATIC, script, stylesheet
from workbench.studio.review_routes import review_app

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
# A browser sends no cookie from another site's frame, so uploads would fail there. They still need
# a session, which Streamlit gives only to a websocket from our own origin.
_FRAMED = {"server.enableXsrfProtection": False, "server.enableCORS": True}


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
        head=f"<script>{script()}</script>",
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=["api"],
        max_file_size=most_bytes,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
    )


def _pages() -> None:
    """Imported within a run, since Streamlit warns of a cache that is declared before it runs."""
    from workbench.studio.main import main

    main()


class _Studio:
    """Streamlit and its pages, loaded on their first visit, so that Caption never waits for them."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._loading = options, asyncio.Lock()
        self._app: ASGIApp | None = None

    def _load(self) -> ASGIApp:
        import streamlit as st

        private.configure_streamlit(self._options)
        private.keep_streamlit_offline()
        return st.App(_pages)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._loading:
            app = self._app = self._app or await run_in_threadpool(self._load)
        await app(scope, receive, send)


def _letting_go(app: ASGIApp) -> ASGIApp:
    """A caller who hangs up in the middle of a request leaves no traceback and no half file."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        kind = Headers(scope=scope).get("content-type", "") if scope["type"] == "http" else ""
        is_uploading = kind.startswith("multipart/form-data")

        async def receive_whole() -> Message:
            nonlocal is_uploading
            message = await receive()
            if is_uploading and message["type"] == "http.disconnect":
                raise MultiPartException("cut off")  # on which the parsers delete what they have
            is_uploading = is_uploading and message.get("more_body", False)
            return message

        with contextlib.suppress(ClientDisconnect, MultiPartException):
            await app(scope, receive_whole, send)

    return call


def build_app(
    host: str, port: int, on_ready: Callable[[], None], is_framed: bool = False
) -> ASGIApp:
    caption = _caption_app()

    @contextlib.asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        async with caption.router.lifespan_context(caption):  # starts Gradio's queue
            on_ready()
            yield

    routes: list[BaseRoute] = [
        *(Route(path, lambda request: RedirectResponse("/caption/")) for path in ("/", "/caption")),
        Route("/favicon.ico", lambda request: FileResponse(STATIC / "icon.svg")),
        Route("/manifest.json", lambda request: JSONResponse({})),  # Gradio's page asks for it here
        Mount("/caption", caption),
    ]
    if context.allow_files:
        options = _STREAMLIT | {"server.address": host, "server.port": port}
        options |= _FRAMED if is_framed else {}
        routes.append(Mount("/review", review_app()))
        routes.append(Mount("", _Studio(options)))  # last, since it takes every path
    return _letting_go(Starlette(routes=routes, lifespan=lifespan))
