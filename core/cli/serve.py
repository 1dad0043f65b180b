from __future__ import annotations

import os
from argparse import Namespace
from importlib import import_module

from core.support.storage import HOME_VARIABLE


def run(args: Namespace) -> int:
    if args.home:
        os.environ[HOME_VARIABLE] = str(args.home.resolve())
    if args.base_url:
        os.environ["OPENAI_BASE_URL"] = args.base_url
    # By name and at run time: the library itself depends on nothing in the workbench.
    import_module("workbench.server").serve(
        host=args.host,
        port=args.port,
        model=args.model,
        device=args.device,
        browser=not args.no_browser,
        allow_hosts=args.allow_host,
        allow_files=args.allow_files,
    )
    return 0
