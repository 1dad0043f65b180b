from __future__ import annotations

import os
from argparse import Namespace
from importlib import import_module

from core.support.errors import SettingError
from core.support.storage import HOME_VARIABLE

_PASSWORD = "PARACAP_PASSWORD"


def _take_password() -> str | None:
    """Out of the environment, so that no run, batch, browser or Java inherits it."""
    password = os.environ.pop(_PASSWORD, None)
    if password is not None and not password.strip():
        raise SettingError(
            f"{_PASSWORD} is empty; give it a value, or unset it to serve without one"
        )
    if password and any(character < " " for character in password):
        raise SettingError(
            f"{_PASSWORD} holds a line break or a control code, which no one can type"
        )
    return password


def run(args: Namespace) -> int:
    password = _take_password()
    if args.home:
        os.environ[HOME_VARIABLE] = str(args.home.resolve())
    if args.base_url:
        os.environ["OPENAI_BASE_URL"] = args.base_url
    # By name and at run time: the library itself depends on nothing in the workbench.
    import_module("workbench.start").serve(
        host=args.host,
        port=args.port,
        model=args.model,
        device=args.device,
        browser=not args.no_browser,
        allow_hosts=args.allow_host,
        allow_files=args.allow_files,
        allow_frames=args.allow_frame,
        password=password,
    )
    return 0
