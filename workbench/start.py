"""From the command to a running server. What the Caption page does not need loads later or never.

The heavy modules are imported inside the functions, in the order that makes the wait shortest.
"""

from __future__ import annotations

import contextlib
import gc
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

import uvicorn

from core.settings import DEFAULT_MODEL
from core.support.errors import ParacapError, first_line
from workbench import private
from workbench.guard import Guard, framing_site, is_loopback

_FIRST_PORT = 7860


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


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
    from core.datasets.subjects import PhotoSubject
    from workbench.context import context
    from workbench.examples import examples

    try:
        pipeline = context.pipeline(context.model)
        encoder = pipeline.source.encoder
        if encoder and not context.has_visitor:  # a visitor's own photo would wait for this one
            PhotoSubject.of(examples()[0].photo, pipeline.device).features(encoder)
    except ParacapError as error:
        _say(f"paracap: {error}")


def _can_load_early(model: str, device: str | None) -> bool:
    """Two threads that import parts of one package can fail. In 8 bits, the default shares only
    the hub's client with Gradio, and that is imported here."""
    from huggingface_hub import get_cached_repo_tree, snapshot_download  # noqa: F401

    from core.kernels.devices import pick_device
    from core.kernels.runtime import has_runtime

    return model == DEFAULT_MODEL and has_runtime(pick_device(device))


def _prepare(model_is_loading: bool) -> None:
    """spaCy and POT are imported while the page loads, or while the first photo is read."""
    from core.formats.text import sentences
    from core.kernels.transport import exact_solver

    if not model_is_loading:
        _warm_up()
    sentences("Ready.")
    exact_solver()


def serve(
    host: str,
    port: int | None,
    model: str,
    device: str | None,
    browser: bool,
    allow_hosts: Sequence[str],
    allow_files: bool,
    allow_frames: Sequence[str] = (),
    password: str | None = None,
) -> None:
    frames = [framing_site(site) for site in allow_frames]
    listener = _listen(host, port)
    port = listener.getsockname()[1]
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{port}/caption/"

    gc.disable()  # imports make a million objects that stay, and each collection would visit them
    try:
        from workbench.context import context

        context.configure(host, model, device, allow_files)
        gc.freeze()
        if is_early := _can_load_early(model, device):  # on the core that the imports leave idle
            threading.Thread(target=_warm_up, daemon=True).start()
        private.import_gradio()
        from workbench.server import build_app
    finally:
        gc.enable()

    def on_ready() -> None:
        lines = [f"paracap is at {address} (Ctrl-C stops it)"]
        if password:
            lines.append("It asks for the password in PARACAP_PASSWORD, under any user name.")
        if not context.allow_files:
            lines.append("Only the Caption page is served beyond loopback; see --allow-files.")
        elif not (password or is_loopback(host)):
            lines.append("Whoever reaches it can read and write files here; set PARACAP_PASSWORD.")
        _say("\n".join(lines))
        threading.Thread(target=_prepare, args=(is_early,), daemon=True).start()
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    names = [*allow_hosts] if is_loopback(host) else [*allow_hosts, host, socket.gethostname()]
    app = build_app(host, port, on_ready, is_framed=bool(frames))
    guarded = Guard(app, names, not is_loopback(host), password, frames)
    config = uvicorn.Config(guarded, log_level="warning", timeout_graceful_shutdown=2)
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    sys.stderr.flush()
    os._exit(0)  # a thread that is inside torch would abort an ordinary exit
