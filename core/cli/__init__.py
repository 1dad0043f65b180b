"""The command line. Results go to standard output; progress and errors go to standard error.

A command's module loads only when it runs, so help and wrong calls answer at once.
"""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from core.cli.parser import build_parser
from core.support.errors import ParacapError, SettingError, first_line

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words.insert(0, "serve")
    args = build_parser().parse_args(words)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return int(import_module(f"core.cli.{args.command}").run(args))
    except ParacapError as error:
        print(f"paracap: {error}", file=sys.stderr)
        return WRONG_CALL if isinstance(error, SettingError) else FAILED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        print(f"paracap: {error.filename or args.command}: {first_line(error)}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("paracap: interrupted; the same command goes on from here", file=sys.stderr)
        return INTERRUPTED
