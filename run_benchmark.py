"""The command line: parse, wire, print. Installed as `nerbench`."""

import io
import json
import logging
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import benchmark
import reports
from benchmark import ContractError, Experiment, InputError, Reading
from benchmark.corpora.entity_types import read_question_file
from benchmark.corpora.settings import FORMATS
from benchmark.corpora.streams import stream_batches
from benchmark.corpora.writers import WRITERS
from benchmark.experiment import assignments_by_system
from benchmark.lists import as_list
from benchmark.store.folder import Store
from benchmark.store.imported import outside_results
from benchmark.wording import plural
from reports.console import listings
from reports.console import progress as terminal

log = logging.getLogger("nerbench")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")


def _option(panel: str | None, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Text = str | None
Repeated = list[str] | None
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Train = Annotated[Text, _option("Data", "X", "The training split: a file, folder or corpus.")]
Validation = Annotated[Text, _option("Data", "X", "The validation split. Default: a tenth of training.")]
Test = Annotated[Text, _option("Data", "X", "The test split; it may be another corpus.")]
Types = Annotated[Text, _option("Data", "A,B", "Keep only these entity types.")]
Rename = Annotated[Repeated, _option("Data", "A=B", "Rename or merge a type. Repeatable.")]
Questions = Annotated[Path | None, _option("Data", "FILE", "TOML, type to question.")]
Encoding = Annotated[Text, _option("Data", "NAME", "Of the corpus files. Default: utf-8.")]
Format = Annotated[Text, _option("Data", "NAME", f"{', '.join(FORMATS)}. Default: found.")]
Offsets = Annotated[Text, _option("Data", "code-points|utf-16", "What offsets count, where a file leaves doubt.")]
Device = Annotated[Text, _option(None, "NAME", "auto (default), cpu, cuda, cuda:N or mps.")]
TagColumn = Annotated[int | None, _option("Data", "N", "The column of gold tags, from 1. Default: found.")]
TokenColumn = Annotated[int | None, _option("Data", "N", "The column of tokens, from 1. Default: found.")]


@app.callback(invoke_without_command=True)
def train_and_report(
    context: typer.Context,
    config: Annotated[Path | None, _option(None, "FILE", "These options in TOML; flags override it.")] = None,
    systems: Annotated[Text, _option("Systems", "A,B", "Names or FILE.py:Class. Default: msqa,roberta.")] = None,
    recipe: Annotated[Text, _option("Systems", "paper|quick", "Default: quick on the sample, else paper.")] = None,
    set: Annotated[Repeated, _option("Systems", "msqa.lr=5e-5", "An option of one system, or of all.")] = None,
    tune: Annotated[Repeated, _option("Systems", "lr=2e-5,1e-4", "One grid for all, chosen on validation.")] = None,
    dataset: Annotated[
        Text,
        _option("Data", "X", "sample (default), buster, wnut17, bionlp13cg, ontonotes5, hf:ID or a path."),
    ] = None,
    train: Train = None,
    validation: Validation = None,
    test: Test = None,
    unlabelled: Annotated[Text, _option("Data", "A,B", "Files or folders of extra text for msqa-distilled.")] = None,
    types: Types = None,
    rename: Rename = None,
    questions: Questions = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    tag_column: TagColumn = None,
    token_column: TokenColumn = None,
    folds: Annotated[Text, _option("Protocol", "all|1,3", "Which permutations. Default: 1.")] = None,
    budgets: Annotated[Text, _option("Protocol", "0,10,full", "Training mentions a type. Default: full.")] = None,
    seeds: Annotated[Text, _option("Protocol", "1,2,3", "Repeats. Default: 1.")] = None,
    max_train: Annotated[int | None, _option("Protocol", "N", "Train on a fixed sample of documents.")] = None,
    max_validation: Annotated[int | None, _option("Protocol", "N", "Validate on a fixed sample.")] = None,
    max_test: Annotated[int | None, _option("Protocol", "N", "Test on a fixed sample.")] = None,
    replay: Annotated[float | None, _option("SQuAD 2.0", "FRACTION", "Share of each batch that is SQuAD.")] = None,
    squad_train: Annotated[Text, _option("SQuAD 2.0", "FILE", "For replay and calibration. Default: the Hub.")] = None,
    squad_dev: Annotated[Text, _option("SQuAD 2.0", "FILE", "For `forgetting`. Default: the Hub.")] = None,
    squad_questions: Annotated[int | None, _option("SQuAD 2.0", "N", "Asked by `forgetting`. Default: 500.")] = None,
    out: Annotated[Path | None, _option(None, "DIR", "The results folder. Default: results.")] = None,
    device: Device = None,
    keep_models: Annotated[bool | None, _option(None, None, "Save each run's model.", "--keep-models")] = None,
    force: Annotated[bool | None, _option(None, None, "Redo runs that are already stored.", "--force")] = None,
    dry_run: Annotated[bool | None, _option("Scale", None, "List the runs and their cost.", "--dry-run")] = None,
    jobs: Annotated[int | None, _option("Scale", "N", "Workers, each on a GPU or a share of the cores.")] = None,
    slurm: Annotated[bool | None, _option("Scale", None, "Submit the runs as a job array.", "--slurm")] = None,
    sbatch: Annotated[Repeated, _option("Scale", "partition=gpu", "An option of sbatch. Repeatable.")] = None,
    checkpoint_every: Annotated[float | None, _option("Scale", "SECONDS", "Default: 600.")] = None,
) -> None:
    """Compare ways of doing named entity recognition. With no command: train, score and report."""
    settings = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    if context.invoked_subcommand:
        if settings:
            raise InputError(f"options go after the command, as in: nerbench {context.invoked_subcommand} --help")
        return
    settings.pop("config", None)
    settings.pop("dry_run", None)
    settings |= {
        "sbatch": _assignments("--sbatch", sbatch),
        "set": assignments_by_system(_assignments("--set", set)),
        "tune": _assignments("--tune", tune),
    }
    settings["rename"] = _assignments("--rename", rename, several=True)
    if context.parent:  # called as `forgetting`
        settings["forgetting"] = True
    experiment = Experiment.from_toml(config, **settings) if config else Experiment(**settings)

    if dry_run:
        print(listings.dry_run_listing(benchmark.dry_run(experiment)))
    else:
        _run(experiment)


def _run(experiment: Experiment) -> None:
    forced = " (with --force it also redoes the finished ones)" * experiment.force
    try:
        with terminal.showing_progress() as progress:
            outcome = benchmark.run(experiment, progress)
    except KeyboardInterrupt:
        log.error(f"interrupted; finished runs are kept, and the same command carries on{forced}")
        raise
    if outcome.submitted:
        arrays = dict.fromkeys(job.partition("_")[0] for job in outcome.submitted)
        log.info(f"Submitted {plural(len(outcome.submitted), 'run')} as Slurm job {', '.join(arrays)}.")
        log.info(f"Collect what has finished with: nerbench report {shlex.quote(str(experiment.out))}")
    elif stored := outcome.finished + outcome.skipped:
        _print_report(reports.write_report(experiment.out, summarise=stored))
    if outcome.failed:
        log.error(f"{len(outcome.failed)} of the runs failed; the same command tries them again{forced}")
        raise typer.Exit(1)


app.command("forgetting", help="Follow SQuAD 2.0 and NER scores during fine-tuning, with and without `--replay`.")(
    train_and_report
)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("results"),
    systems: Annotated[str, _option(None, "A,B", "Only these systems.")] = "",
    dataset: Annotated[str, _option(None, "A,B", "Only these corpora.")] = "",
    out: Annotated[Path | None, _option(None, "DIR", "Write the report here. Default: the results folder.")] = None,
) -> None:
    """Rebuild every table and figure from the stored runs."""
    _print_report(reports.write_report(folder, systems=systems, dataset=dataset, out=out))


@app.command()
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
    prediction_column: Annotated[int | None, _option("Data", "N", "Of predicted tags. Default: the last.")] = None,
    train: Annotated[Text, _option("Data", "X", "The training data, to tell seen mentions from unseen.")] = None,
    out: Annotated[Path | None, _option(None, "DIR", "Also store them there, and write a full report.")] = None,
) -> None:
    """Score and compare prediction files made by any tool."""
    from reports.console.imported import outside_as_json, outside_as_text

    results = outside_results(gold, files, _reading(context), train)
    print(_json(outside_as_json(results)) if as_json else outside_as_text(results))
    if out:
        store = Store(out)
        store.require_writable()
        for result in results:
            if result.known is not None or not store.find(result.record):  # a stored one may know what was seen
                store.save(result)
        log.info(f"Report: {reports.write_report(out).path.with_suffix('.html')}")


@app.command()
def data(
    context: typer.Context,
    dataset: Annotated[Text, typer.Argument(metavar="X", help="A corpus, hf:ID, file or folder.")] = None,
    as_json: Json = False,
    train: Train = None,
    validation: Validation = None,
    test: Test = None,
    types: Types = None,
    rename: Rename = None,
    questions: Questions = None,
    format: Format = None,
    encoding: Encoding = None,
    offsets: Offsets = None,
    tag_column: TagColumn = None,
    token_column: TokenColumn = None,
    to: Annotated[Text, _option(None, "FORMAT", f"Convert to {', '.join(WRITERS)}.")] = None,
    out: Annotated[Path | None, _option(None, "PATH", "The file or folder to convert into.")] = None,
) -> None:
    """Show a corpus's statistics and problems, or convert it."""
    if bool(to) != bool(out):
        raise InputError("to convert, give both --to FORMAT and --out PATH")
    corpus = benchmark.load_corpus(
        dataset,
        train=train,
        validation=validation,
        test=test,
        types=types or (),
        rename=_assignments("--rename", rename, several=True),
        questions=questions,
        reading=_reading(context),
    )
    if to and out:
        lost = benchmark.convert_corpus(corpus, to, out)
        if lost:
            log.warning(f"{to} could not hold {plural(len(lost), 'span')}, listed on standard output")
            print("\n".join(lost))
        log.info(f"Wrote {out}")
        return
    described = benchmark.describe_corpus(corpus)
    print(_json(described) if as_json else listings.corpus_listing(described))


@app.command("systems")
def list_systems(as_json: Json = False) -> None:
    """List the systems and their options."""
    described = benchmark.describe_systems()
    print(_json(described) if as_json else listings.systems_listing(described))


@app.command()
def check(
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A name or FILE.py:Class.")],
    set: Annotated[Repeated, _option(None, "NAME=VALUE", "One of its options. Repeatable.")] = None,
    recipe: Annotated[Literal["paper", "quick"], _option(None, "paper|quick", "Default: quick.")] = "quick",
    device: Device = None,
) -> None:
    """Hold a system against the plugin contract, and say what to fix."""
    failed = False
    for finding in benchmark.check_system(system, _own_options(set), recipe, device or "auto"):
        print(f"{finding.status:<8}{finding.check}{': ' * bool(finding.detail)}{finding.detail}", flush=True)
        failed |= finding.status == "failed"
    raise typer.Exit(int(failed))


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run trained with --keep-models.")],
    files: Annotated[Repeated, typer.Argument(metavar="FILE...", help="Text or .jsonl. Default: stdin.")] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Each line of a text file is a document.")] = False,
    ask: Annotated[Repeated, _option(None, "TYPE=QUESTION", "A new question for a QA model. Repeatable.")] = None,
    questions: Questions = None,
    encoding: Encoding = None,
    device: Device = None,
    set: Annotated[Repeated, _option(None, "int8=true", "An option of the model's system. Repeatable.")] = None,
) -> None:
    """Tag new text with a kept model, and print JSON Lines."""
    asked = (read_question_file(questions) if questions else {}) | _assignments("--ask", ask)
    model = benchmark.load_model(run, questions=asked, device=device or "auto", options=_own_options(set))
    for batch in stream_batches(files or ["-"], encoding or "utf-8", by_line=lines):
        for document, mentions in zip(batch, model.tag_all(batch), strict=True):
            print(json.dumps({"id": document.id, "text": document.text, "spans": list(map(asdict, mentions))}))
        sys.stdout.flush()


def _reading(context: typer.Context) -> Reading:
    given = {field.name: context.params.get(field.name) for field in fields(Reading)}
    return Reading(**{name: value for name, value in given.items() if value is not None})


def _assignments(flag: str, given: Sequence[str] | None, several: bool = False) -> dict[str, str]:
    """With `several`, one flag may also hold `A=B,C=D`."""
    pairs = {}
    for text in given or ():
        for assignment in as_list(text) if several else [text]:
            name, _, value = map(str.strip, assignment.partition("="))
            if not name or not value:
                raise InputError(f"{flag} takes NAME=VALUE, not '{assignment}'")
            pairs[name] = value
    return pairs


def _own_options(given: Sequence[str] | None) -> dict[str, str]:
    """Where there is one system, its name before an option says nothing."""
    return {name.rpartition(".")[2]: value for name, value in _assignments("--set", given).items()}


def _json(value: object) -> str:
    return json.dumps(value, indent=2, default=str)


def _print_report(written: "reports.Report") -> None:
    print(written.summary)
    log.info(f"Report: {written.path} and {written.path.with_suffix('.html')}")


def main(arguments: Sequence[str] | None = None) -> int:
    terminal.show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks a character is no reason to fail
    try:
        return app(args=arguments, prog_name="nerbench", standalone_mode=False) or 0
    except ContractError as error:
        log.error(str(error))
        return 1
    except InputError as error:
        log.error(str(error))
    except typer.TyperException as error:
        log.error(error.format_message())
    return 2


if __name__ == "__main__":
    sys.exit(main())
