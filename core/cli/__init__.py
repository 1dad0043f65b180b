"""The command line. Results go to standard output; progress and errors go to standard error.

A command's module loads only when it runs, so help and wrong calls answer at once.
"""

from __future__ import annotations

import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from core.cli.parser import build_parser, plugins_named
from core.support import plugins
from core.support.errors import ParacapError, ParacapWarning, SettingError, first_line
from core.support.team import Dismissed, Processes, joined

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130
DIVIDED = ("caption", "check", "prepare")  # among the processes of torchrun


def main(arguments: Sequence[str] | None = None) -> int:
    is_ascii = sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions
    if arguments is None and is_ascii:  # accented file names could not be opened
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    said: set[str] = set()

    def warn(message: object, *place: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", ParacapWarning)
        warnings.showwarning = warn  # type: ignore[assignment]
        return _run(list(sys.argv[1:] if arguments is None else arguments))


def _say(message: str) -> None:
    from core.cli.console import say

    say(f"paracap: {message}")


def _parse(words: list[str]) -> Namespace:
    named, others = plugins_named(words)
    plugins.load_installed()
    for name in named:
        plugins.load_plugin(name)
    if not others or (others[0].startswith("-") and others[0] not in ("-h", "--help", "--version")):
        words = ["serve", *words]
    args = build_parser().parse_args(words)
    if getattr(args, "settings", None):
        from core.cli.replay import read_settings

        args.replayed = read_settings(args.settings)
        model = args.replayed.pop("model", None)
        if not (getattr(args, "model", None) or getattr(args, "predictions", None)):
            args.model = model
    return args


def _run(words: list[str]) -> int:
    def start() -> int:
        args = _parse(words)
        run = partial(_command, args)
        if args.command not in DIVIDED:
            return _status(args.command, run)
        with joined() as args.team:
            if isinstance(args.team, Processes):
                return _share(args.command, run, args.team)
            return _status(args.command, run)

    return _status("paracap", start)


def _command(args: Namespace) -> int:
    return int(import_module(f"core.cli.{args.command}").run(args))


def _share(command: str, run: Callable[[], int], team: Processes) -> int:
    """Only the leader speaks; the others send it their warnings and errors."""
    if team.leads:
        return team.end(_status(command, run))
    warnings.showwarning = lambda message, *place: team.warn(str(message))
    with suppress(Dismissed):
        if _status(command, run, team.fail) == INTERRUPTED:
            return INTERRUPTED  # its silence hands its batches to the leader
    return team.end(0)


def _status(
    command: str,
    run: Callable[[], int],
    fail: Callable[[str, bool], None] = lambda message, is_wrong_call: _say(message),
) -> int:
    try:
        return run()
    except ParacapError as error:
        fail(str(error), isinstance(error, SettingError))
        return WRONG_CALL if isinstance(error, SettingError) else FAILED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        fail(f"{error.filename or command}: {first_line(error)}", False)
        return FAILED
    except KeyboardInterrupt:
        if os.environ.get("RANK", "0") == "0":  # Ctrl-C reaches every process
            _say("interrupted; the same command goes on from here")
        return INTERRUPTED
