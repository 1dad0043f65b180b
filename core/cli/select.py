from __future__ import annotations

import json
import sys
from argparse import Namespace

from core.cli.console import show
from core.cli.parser import given
from core.formats.candidates import candidate_lines
from core.formats.tables import decode, read_text
from core.pipeline import select
from core.support.errors import ParacapError


def run(args: Namespace) -> int:
    piped = str(args.file) == "-"
    name = "standard input" if piped else str(args.file)
    text = decode(sys.stdin.buffer.read(), name) if piped else read_text(args.file)
    lines = candidate_lines(text, name, args.text_column)
    if not lines:
        raise ParacapError(f"{name}: holds no candidates; write one paragraph on each line")
    caption = select(lines, args.photo, args.device, args.base_url, **given(args))
    show(
        json.dumps(caption.record(), indent=1, ensure_ascii=False)
        if args.format == "json"
        else caption.text
    )
    return 0
