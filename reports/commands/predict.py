"""`nerbench predict`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import benchmark
from benchmark.corpora.entity_types import read_question_file
from benchmark.corpora.streams import stream_batches
from reports.commands.arguments import (
    Device,
    Encoding,
    Env,
    Questions,
    Repeated,
    assignments,
    flag,
    own_options,
    own_python,
)


def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run trained with --keep-models.")],
    files: Annotated[Repeated, typer.Argument(metavar="FILE...", help="Text or .jsonl. Default: stdin.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Each line of a text file is a document.")] = False,
    ask: Annotated[Repeated, flag(None, "TYPE=QUESTION", "A new question for a QA model. Repeatable.")] = None,
    questions: Questions = None,
    encoding: Encoding = None,
    device: Device = None,
    set: Annotated[Repeated, flag(None, "int8=true", "An option of the model's system. Repeatable.")] = None,
    env: Env = None,
) -> None:
    """Tag new text with a kept model, and print JSON Lines."""
    asked = (read_question_file(questions) if questions else {}) | assignments("--ask", ask)
    model = benchmark.load_model(
        run, questions=asked, device=device or "auto", options=own_options(set), env=own_python(env)
    )
    for batch in stream_batches(files or ["-"], encoding or "utf-8", by_line=lines):
        with redirect_stdout(sys.stderr):  # what a plugin prints must not land among the JSON lines
            found = model.tag_all(batch)
        for document, mentions in zip(batch, found, strict=True):
            print(json.dumps({"id": document.id, "text": document.text, "spans": list(map(asdict, mentions))}))
        sys.stdout.flush()
