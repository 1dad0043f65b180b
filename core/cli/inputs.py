"""The caption files that a command is given."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping

from core.cli.console import say
from core.formats.columns import Columns, Role
from core.formats.tables import Table, check_columns, read_table


def given_columns(args: Namespace) -> Columns:
    return Columns(args.image_column, args.text_column)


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
