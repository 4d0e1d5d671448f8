"""What a reviewer asks for: every setting, the data, the software, the compute and the references."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from benchmark.contract.errors import InputError
from benchmark.lists import grouped
from benchmark.ownership import without_paths
from benchmark.store.further import further_files, read_further
from benchmark.store.record import Record
from benchmark.store.stored import StoredRun
from benchmark.wording import duration, plural
from reports import escaping
from reports.comparing.comparisons import TestSet
from reports.comparing.notes import hardware_words
from reports.references import references_for

_Paragraph = tuple[str, str]  # its heading, which may be empty, and its text

_METHOD = (
    "A predicted mention is right only if its start, end and type all are. Every system of a comparison is scored on "
    "the same test documents. Intervals and tests come from 2,000 bootstrap resamples of those, and from the variance "
    "between repeated trainings, against Student's t. The p-values of a comparison have Holm's correction."
)
_NO_LIBRARIES = ("hardware", "auto_precision", "device", "precision")
_LONG_WORD = re.compile(r"\S{28,}")


def appendix(test_sets: Sequence[TestSet], all_runs: Sequence[StoredRun]) -> dict[str, str]:
    """By extension. `all_runs` has the superseded ones too, and those of a race, as they also took compute."""
    records = [run.record for test_set in test_sets for row in test_set.rows for run in row.runs]
    sections: dict[str, list[_Paragraph]] = {
        "Systems and settings": list(_systems(records)),
        "Data": list(map(_data, test_sets)),
        "Scores and tests": [("", _METHOD)],
        "Software": _software(records),
        "Hardware and compute": list(_compute(all_runs)),
        "References for the systems and data": [("", text) for text in references_for(records)],
    }
    sections = {title: without_paths([list(own) for own in texts]) for title, texts in sections.items() if texts}
    return {"md": _markdown(sections), "tex": _latex(sections)}


def _systems(records: Sequence[Record]) -> Iterator[_Paragraph]:
    in_order = sorted(records, key=lambda record: record.identity.system.lower())
    for name, own in grouped(in_order, lambda record: record.identity.system).items():
        learnt = _chosen_in_training(own)
        setups = grouped(own, partial(_setup, learnt))
        for setup, alike in setups.items():
            where = _listed(f"{r.corpus.name} ({r.identity.amount.in_short})" for r in alike)
            yield name, " ".join(filter(None, [f"On {where}:" * (len(setups) > 1), setup, *_chosen(alike, learnt)]))


def _chosen_in_training(records: Sequence[Record]) -> set[str]:
    """The options that differ between runs that were planned with the same ones, such as a threshold."""
    planned_alike = grouped(records, lambda record: repr((record.identity.options, record.identity.grid))).values()
    pairs = ((first, other) for first, *rest in planned_alike for other in rest)
    differing = {
        name for one, other in pairs for name, value in one.options.items() if other.options.get(name) != value
    }
    return differing - {name for record in records for name in (*record.changed, *record.resources)}


def _setup(learnt: Collection[str], record: Record) -> str:
    identity = record.identity
    if record.is_outside:
        return record.about or "Predictions made outside nerbench."
    code = f"code {identity.plugin_hash[:12]}" if identity.plugin_hash else f"version {identity.version}"
    made = [f"A variant of {identity.variant_of}" if identity.variant_of else "", code, f"{record.recipe} recipe"]
    first = ", ".join(filter(None, [*made, record.start]))
    fixed = {name: value for name, value in record.options.items() if name not in (*identity.grid, *learnt)}
    grid = "; ".join(f"{name} in {{{', '.join(map(str, values))}}}" for name, values in identity.grid.items())
    tried = f", in {plural(identity.trials, 'trial')}" if identity.trials else ""
    sentences = [
        f"{first[0].upper()}{first[1:]}.",
        f"Settings: {_assigned(fixed)}." if fixed else "",
        f"Revisions: {_assigned(record.resources)}." if record.resources else "",
        f"Searched on validation data{tried}: {grid}." if grid else "",
        f"It keeps the spans that score {identity.threshold:.3f} or more." if identity.threshold else "",
    ]
    return " ".join(filter(None, sentences))


def _chosen(records: Sequence[Record], learnt: Collection[str]) -> Iterator[str]:
    chosen = ({name: own for name, own in r.options.items() if name in learnt} | r.chosen for r in records)
    if counts := Counter(map(_assigned, filter(None, chosen))):
        yield "Chosen: " + "; ".join(f"{own} ({plural(count, 'run')})" for own, count in counts.most_common()) + "."
    if limits := sorted({record.identity.step_limit for record in records if record.identity.step_limit}):
        yield f"Steps were set to {', '.join(map(str, limits))}."


def _data(test_set: TestSet) -> _Paragraph:
    corpus, runs = test_set.corpus, [run.record.identity for row in test_set.rows for run in row.runs]
    splits = (
        f"{name.replace('_', ' ')} has {plural(size.documents, 'document')} and "
        f"{plural(sum(size.mentions.values()), 'mention')}"
        for name, size in corpus.splits.items()
    )
    limits = (row.record.corpus.limits for row in test_set.rows)
    sentences = [
        corpus.note,
        f"With {plural(len(corpus.types), 'type')}: {'; '.join(splits)}.",
        f"Folds: {_listed(sorted(run.fold for run in runs))}." if len(corpus.permutations) > 1 else "",
        f"Seeds: {_listed(sorted(run.seed for run in runs))}.",
        f"Training data: {'; '.join(own.amount.in_words or 'all' for own in test_set.comparisons)}.",
        *dict.fromkeys(f"Fixed samples of documents: {_assigned(own)}." for own in limits if own),
    ]
    return test_set.title, " ".join(filter(None, sentences))


def _software(records: Sequence[Record]) -> list[_Paragraph]:
    used = {pair for record in records for pair in record.environment.items() if pair[0] not in _NO_LIBRARIES}
    by_name = grouped(sorted(used, key=lambda pair: (pair[0].lower(), pair[1])), lambda pair: pair[0])
    listed = ", ".join(f"{name} {' and '.join(version for _, version in own)}" for name, own in by_name.items())
    return [("", f"{listed}.")] if listed else []


def _compute(runs: Sequence[StoredRun]) -> Iterator[_Paragraph]:
    def training(record: Record) -> float:
        """A finalist of a race repeats the time of its run there, and a student's includes its teacher's."""
        if record.identity.only_tested or first_with[record.identity.system, record.train_seconds] is not record:
            return 0
        teachers = (by_draw.get(_draw(record, name), 0) for name in record.members.get("teacher", ()))
        return max(record.train_seconds_in_all - sum(teachers), 0)

    first_with = {(run.record.identity.system, run.record.train_seconds): run.record for run in runs}
    by_draw = {_draw(run.record, run.identity.system): run.record.train_seconds_in_all for run in runs}
    # The times of a vote are those of its members, which have runs of their own.
    ours = [run for run in runs if not run.record.is_outside and "members" not in run.record.members]
    on_further = {run.folder: _seconds_on_further_tests(run) for run in ours}
    for hardware, own in grouped(ours, lambda run: run.record.hardware).items():
        records = [run.record for run in own]
        times = [duration(sum(map(training, records))), duration(sum(record.predict_seconds for record in records))]
        text = "{} took {} to train, with all trials, and {} to predict.".format(plural(len(own), "run"), *times)
        if further := sum(on_further[run.folder] for run in own):
            text += f" Further test sets took about {duration(further)}, going by their numbers of documents."
        if superseded := sum(run.status == "superseded" for run in own):
            text += f" That includes {plural(superseded, 'superseded run')}."
        if precisions := _listed(filter(None, (record.environment.get("auto_precision") for record in records))):
            text += f" Neural systems trained in {precisions}."
        yield hardware_words(hardware) or "Unrecorded hardware", text
    if ours:
        total = sum(training(run.record) + run.record.predict_seconds for run in ours) + sum(on_further.values())
        yield "Total compute", f"{duration(total)}, not counting runs that failed or were removed."


def _seconds_on_further_tests(run: StoredRun) -> float:
    """They are not timed, so this takes them at the pace of the run's own test."""
    documents = 0
    for path in further_files(run.folder):
        with suppress(InputError):  # a damaged one is in no table
            documents += len(read_further(path).documents)
    return documents and documents * run.record.predict_seconds / run.record.sizes["test"].documents


def _draw(record: Record, system: str) -> tuple[object, ...]:
    identity = record.identity
    return system, identity.training_set, identity.fold, identity.amount, identity.seed


def _assigned(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value if value != '' else 'none'}" for name, value in values.items())


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))


def _markdown(sections: Mapping[str, Sequence[_Paragraph]]) -> str:
    blocks = ["# Appendix"]
    for title, paragraphs in sections.items():
        blocks.append(f"## {title}")
        for heading, text in paragraphs:
            blocks.append((f"**{escaping.markdown(heading)}.** " if heading else "") + escaping.markdown(text))
    return "\n\n".join(blocks) + "\n"


def _latex(sections: Mapping[str, Sequence[_Paragraph]]) -> str:
    def breakable(text: str) -> str:
        """A revision's hash is wider than a column."""
        marked = _LONG_WORD.sub(lambda word: "\u200b".join(re.findall(".{1,8}", word[0])), text)
        return escaping.latex(marked).replace("\u200b", r"\allowbreak{}")

    blocks = [r"\begingroup\raggedright"]
    for title, paragraphs in sections.items():
        blocks.append(rf"\section{{{title}}}")
        for heading, text in paragraphs:
            bold = rf"\textbf{{{breakable(heading)}.}} " if heading else ""
            blocks.append(rf"\smallskip{{}}{bold}{breakable(text)}")
    return "\n\n".join([*blocks, r"\par\endgroup"]) + "\n"
