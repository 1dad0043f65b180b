"""All commands and their options. Settings' options come from the settings' own declarations."""

from __future__ import annotations

import argparse
import contextlib
import textwrap
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NoReturn

from core import __version__
from core.selection.terms import TERMS
from core.settings import DEFAULT_MODEL, METHODS, SEARCH_SETTINGS, SELECTORS, Settings
from core.sources.registry import SOURCES
from core.support.errors import SettingError
from core.support.options import Option, Options, Weights
from core.training.settings import PRESETS, TASKS

_TASK_HELP = {
    "xe": "a captioner, with cross-entropy",
    "scst": "a captioner further, self-critically on CIDEr-D",
    "language": "the language discriminator behind LS",
    "truth": "the truth check, on sentences that were labelled true or false",
    "feedback": "a vision-language captioner, on labels and corrections of its own sentences",
    "relatedness": "the scorer behind RS",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def format_help(self) -> str:
        if self.get_default("metric") is not None:  # they need NumPy, which no other call waits for
            from core.evaluation.metrics import METRICS

            _list(self, "metrics, for --metric", METRICS.values())
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _reader(name: str, spec: Option) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        value: Any = text
        with contextlib.suppress(ValueError):
            value = type(spec.default)(text)
        try:
            return spec.checked(name, value)
        except SettingError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return read


class _AddWeight(argparse.Action):
    """NAME=N, or NAME for a weight of 1."""

    def __call__(self, parser: Any, args: argparse.Namespace, text: Any, flag: Any = None) -> None:
        name, has_number, number = text.partition("=")
        try:
            weight = float(number) if has_number else 1.0
        except ValueError:
            raise argparse.ArgumentError(self, f"must be NAME=NUMBER; got {text!r}") from None
        setattr(args, self.dest, (getattr(args, self.dest) or {}) | {name: weight})


def _add_settings(
    parser: argparse.ArgumentParser,
    settings: type[Options],
    note: str,
    without: Collection[str] = (),
) -> None:
    group = parser.add_argument_group("settings", note)
    for name, spec in settings.options().items():
        if name in without:
            continue
        flag = "--" + name.replace("_", "-")
        if isinstance(spec.default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=spec.help)
            continue
        shown = spec.metavar or "|".join(one for one in spec.choices if one not in without)
        more: dict[str, Any] = {"type": _reader(name, spec)}
        if isinstance(spec.default, Weights):
            flag, more = flag.removesuffix("s"), {"action": _AddWeight}
        elif isinstance(spec.default, tuple):
            more = {"action": "append"}
        shown = shown or ("NAME" if isinstance(spec.default, str) else "N")
        about = spec.help + (" Repeatable." if "action" in more else "")
        group.add_argument(flag, dest=name, metavar=shown, help=about, **more)


def _add_columns(parser: argparse.ArgumentParser) -> None:
    for kind, what in (("image", "names the image"), ("text", "holds the captions")):
        about = f"the column that {what}, in each caption file that has it"
        parser.add_argument(f"--{kind}-column", metavar="NAME", help=about)


def _add_photo_folders(parser: argparse.ArgumentParser) -> None:
    about = "another folder with the photos"
    parser.add_argument(
        "--photos", type=Path, action="append", default=[], metavar="DIR", help=about
    )


def given(args: argparse.Namespace, settings: type[Options] = Settings) -> dict[str, Any]:
    """The settings that the call names, over those of its `--settings` file."""
    return getattr(args, "replayed", {}) | {
        name: value
        for name in settings.options()
        if (value := getattr(args, name, None)) is not None
    }


def plugins_named(words: list[str]) -> tuple[list[str], list[str]]:
    """The plugins and the other words. They load first, since the parser offers what they add."""
    parser = _Parser(prog="paracap", add_help=False)
    _add_plugins(parser)
    args, others = parser.parse_known_args(words)
    return args.plugin, others


def _add_plugins(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE_OR_MODULE",
        help="run this code first, to add its sources, terms, selectors and metrics",
    )


def _add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--base-url",
        metavar="URL",
        help="the chat server for openai:NAME, which gets the photos (default: OPENAI_BASE_URL)",
    )


def _add_concurrency(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--concurrency",
        type=_reader("concurrency", Option(0, "", 1, 512)),
        metavar="N",
        help="with openai:NAME, ask the server about N photos at a time (default: 1)",
    )


def _add_captioning(parser: argparse.ArgumentParser, note: str, writes: bool = True) -> None:
    """The settings, with what is registered listed under them."""
    _add_server(parser)
    parser.add_argument(
        "--settings",
        type=Path,
        metavar="FILE",
        help="take the settings of a JSON object, a record, or a list's first record",
    )
    searches = [method for method in METHODS if method not in SELECTORS]
    without = [] if writes else [*(name for name in SEARCH_SETTINGS if name != "ban"), *searches]
    _add_settings(parser, Settings, note, without)
    _list(parser, "methods", (METHODS if writes else SELECTORS).values())
    _list(parser, "terms, for --term", [term for term in TERMS.values() if term.is_weighable])
    _list(parser, "sources, for --model", SOURCES.values() if writes else ())


def _list(parser: argparse.ArgumentParser, title: str, entries: Iterable[Any]) -> None:
    lines = [
        textwrap.fill(f"  {one.name:21} {one.help}", 100, subsequent_indent=" " * 24)
        for one in entries
    ]
    if lines:
        parser.epilog = "\n".join([parser.epilog or "", "", f"{title}:", *lines]).lstrip()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="paracap",
        description="Write a paragraph about a photo, and show why each word and sentence is there.",
    )
    parser.add_argument("--version", action="version", version=f"paracap {__version__}")
    _add_plugins(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, about: str, parent: Any = commands) -> argparse.ArgumentParser:
        child: argparse.ArgumentParser = parent.add_parser(name, help=about, description=about)
        child.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the best there is)")
        _add_plugins(child)
        return child

    _serve(command("serve", "open the workbench in a browser (the default)"))
    _caption(command("caption", "write a paragraph for each photo"))
    _select(command("select", "build a paragraph from your own candidates"))
    _check(command("check", "find the sentences of existing captions that may be false"))
    _evaluate(
        command("evaluate", "score predictions or a model against references, objects or photos")
    )
    _prepare(command("prepare", "read a data set and cache its features"))
    tasks = commands.add_parser("train", help="train a model").add_subparsers(
        dest="task", required=True
    )
    for task, about in _TASK_HELP.items():
        _train(command(task, about, tasks), task)
    _reproduce(command("reproduce", "write both papers' tables for a data set"))
    return parser


_MODEL_NOTE = "A setting that is left out takes the model's own default."


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With PARACAP_PASSWORD set, every request needs that password, under any name."
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add(
        "--port",
        type=_reader("port", Option(0, "", 1, 65535)),
        help="default: the first free one from 7860",
    )
    add("--no-browser", action="store_true", help="do not open a browser")
    add(
        "--model",
        default=DEFAULT_MODEL,
        help="the model that the Caption page opens with (default: %(default)s)",
    )
    _add_server(parser)
    add(
        "--home",
        type=Path,
        help="folder for runs, prepared data and caches (default: your data folder)",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name by which visitors reach the server",
    )
    add(
        "--allow-frame",
        action="append",
        default=[],
        metavar="SITE",
        help="a site that may show the pages in a frame, such as https://huggingface.co",
    )
    add(
        "--allow-files",
        action="store_true",
        help="offer all pages beyond loopback too; they read and write this machine's files",
    )


def _caption(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("photos", nargs="+", type=Path, metavar="PHOTO_OR_FOLDER")
    add("--model", help=f"a name, a folder, or one of the sources below (default: {DEFAULT_MODEL})")
    add("--format", choices=("text", "json", "csv", "coco", "html"), default="text")
    add("--output", type=Path, help="write the results to this file")
    add("--sidecars", action="store_true", help="also write a .txt beside each photo")
    add("--overwrite", action="store_true", help="replace .txt files that exist")
    _add_concurrency(parser)
    _add_captioning(parser, _MODEL_NOTE)


def _select(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="one candidate paragraph on each line; - for standard input")
    add("--text-column", metavar="NAME", help="the candidates' column, in a CSV or JSON file")
    add("--photo", type=Path, help="the photo, for truth and RS")
    add("--format", choices=("text", "json"), default="text")
    _add_captioning(parser, "The defaults are the paper's.", writes=False)


def _check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        metavar="FOLDER_OR_CAPTION_FILE",
        help="photos with a .txt beside each, a data set's folder, or one caption file",
    )
    _add_photo_folders(parser)
    _add_columns(parser)
    add("--checker", metavar="NAME", help=Settings.options()["checker"].help)
    _add_server(parser)
    _add_concurrency(parser)
    add("--format", choices=("text", "json", "csv"), default="text")
    add("--output", type=Path, help="write the results to this file")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--references",
        type=Path,
        help="COCO, Stanford, CSV or JSON-lines captions; one or several for each image",
    )
    add("--predictions", type=Path, help="one caption for each image, in the same formats")
    _add_columns(parser)
    add(
        "--objects",
        type=Path,
        metavar="FILE",
        help="for CHAIR: COCO's instances, or a JSON object with each image's classes",
    )
    add("--photos", type=Path, metavar="DIR", help="the photos, for metrics that look at them")
    add(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help="compute only this one; repeatable (default: all that the inputs allow)",
    )
    add("--model", help="caption the photos of --data, or else of --photos, with this model")
    add("--data", type=Path, help="a prepared data set: photos for --model, and the references")
    add(
        "--split",
        choices=("train", "val", "test"),
        default="test",
        help="of --data (default: %(default)s)",
    )
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="another system's predictions, for a paired test",
    )
    add("--per-image", type=Path, metavar="CSV", help="write each image's caption and scores here")
    add("--format", choices=("text", "json"), default="text")
    _add_captioning(parser, "For --model. " + _MODEL_NOTE)


def _prepare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        help="a data set's folder, or one caption file; the layout is recognised",
    )
    add("--out", type=Path, required=True, metavar="DIR")
    _add_columns(parser)
    _add_photo_folders(parser)
    add(
        "--features",
        type=Path,
        metavar="DIR",
        help="bottom-up features, <id>.npz, in place of photos",
    )
    add("--encoder", help="siglip:MODEL, vlm:MODEL or vlm-rounded:MODEL (default: SigLIP 2 base)")
    add(
        "--download",
        action="store_true",
        help="first fetch the Stanford files and their photos into SOURCE",
    )
    add("--mirror", metavar="URL", help="with --download: where the paragraphs and split lists are")
    add("--seed", type=int, default=0, help="of the splits, where the source has none")
    add(
        "--stand-ins",
        action="store_true",
        help="let a training paragraph stand in for its missing photo",
    )
    add(
        "--unlabelled",
        type=Path,
        metavar="DIR",
        help="photos without text, to match with training paragraphs",
    )
    add(
        "--label-with",
        metavar="MODEL",
        help="have this model describe the unlabelled photos, and train on that too",
    )
    add(
        "--label-limit",
        type=_reader("label-limit", Option(0, "", 1, 10**9)),
        metavar="N",
        help="describe only so many",
    )
    _add_server(parser)
    _add_concurrency(parser)
    add("--format", choices=("text", "json"), default="text")


def _train(parser: argparse.ArgumentParser, task: str) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="a prepared data set")
    add("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    add("--init", metavar="NAME_OR_DIR", help="the checkpoint to start from")
    add("--resume", action="store_true", help="go on with the run in --out")
    add(
        "--preset",
        choices=tuple(PRESETS),
        help="; ".join(f"{k}: {v}" for k, v in PRESETS.items()) + " (default: small)",
    )
    _add_settings(parser, TASKS[task], "A setting that is left out comes from the preset.")


def _reproduce(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="a prepared data set")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the report; the same command resumes",
    )
    add(
        "--preset",
        choices=tuple(PRESETS),
        default="small",
        help="for the models that it trains (default: %(default)s)",
    )
    for name, what in (
        ("xe", "cross-entropy model"),
        ("scst", "SCST model with the penalty"),
        ("scst-plain", "SCST model without it"),
        ("language", "discriminator"),
    ):
        add(f"--{name}", metavar="NAME_OR_DIR", help=f"the {what} (default: train it)")
    add(
        "--train-alphas",
        action="store_true",
        help="train one SCST model for each α of Table 2, as the paper did",
    )
    add(
        "--consensus",
        metavar="NAME_OR_DIR",
        help="also show what each term of consensus adds with this model",
    )
    add("--rival", type=Path, metavar="FILE", help="another system's predictions, to compare with")
    _add_columns(parser)
