"""`nerbench score`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import reports
from benchmark.store.folder import Store
from benchmark.store.imported import import_predictions, store_imported
from reports.commands.arguments import (
    Encoding,
    Format,
    GroupField,
    Json,
    Offsets,
    TagColumn,
    Text,
    TokenColumn,
    as_json_text,
    flag,
    reading_of,
)

log = logging.getLogger("nerbench")


def score(
    context: typer.Context,
    gold: Annotated[str, typer.Argument(metavar="GOLD")],
    files: Annotated[list[str], typer.Argument(metavar="PRED...")],
    as_json: Json = False,
    strict: Annotated[bool, typer.Option("--strict", help="Drop mentions whose tags break the scheme.")] = False,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    tag_column: TagColumn = None,
    token_column: TokenColumn = None,
    prediction_column: Annotated[int | None, flag("Data", "N", "Of predicted tags. Default: the last.")] = None,
    train: Annotated[Text, flag("Data", "X", "The training data, to tell seen mentions from unseen.")] = None,
    out: Annotated[Path | None, flag(None, "DIR", "Also store them there, and write a full report.")] = None,
    group: GroupField = None,
) -> None:
    """Score and compare prediction files made by any tool."""
    from reports.console.imported import imported_as_json, imported_as_text

    runs = import_predictions(gold, files, reading_of(context), train)
    print(as_json_text(imported_as_json(runs)) if as_json else imported_as_text(runs))
    if out:
        store_imported(runs, Store(out))
        log.info(f"Report: {reports.write_report(out).path.with_suffix('.html')}")
