"""What several commands are given: caption files, and a number of requests at a time."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Iterable, Mapping

from core.cli.console import say
from core.formats.columns import Columns, Role
from core.formats.tables import Table, check_columns, read_table
from core.support.errors import ParacapWarning


def given_columns(args: Namespace) -> Columns:
    return Columns(args.image_column, args.text_column)


def given_concurrency(args: Namespace, models: Iterable[object], photos: int | None) -> int:
    """It acts if one of the `models` that do the work is a server."""
    if not any(str(name).startswith("openai:") for name in models):
        reason = "without openai:NAME; torchrun divides the work of a model that runs here"
    elif photos == 1:
        reason = "on a single photo"
    else:
        return int(args.concurrency or 1)
    if args.concurrency:
        warnings.warn(f"--concurrency has no effect {reason}", ParacapWarning, stacklevel=2)
    return 1


def read_tables(args: Namespace, roles: Mapping[str, Role]) -> dict[str, Table]:
    """The files of those options in `roles` that the call has. Says how each was read."""
    columns = given_columns(args)
    tables = {
        option: read_table(path, role, columns)
        for option, role in roles.items()
        if (path := getattr(args, option))
    }
    check_columns(columns, list(tables.values()))
    for option, table in tables.items():
        say(f"paracap: {option}: read {table.name} as {table.reading}")
    return tables
