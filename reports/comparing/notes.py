"""The sentences under a table that say how it was made."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from benchmark.lists import grouped
from benchmark.protocols.amounts import FEWEST
from benchmark.store.record import OWN_STEPS, RACE_STEPS
from benchmark.wording import plural
from reports.comparing import gaps
from reports.comparing.labels import short_names
from reports.comparing.rows import Labels, Row, by_name

_KEPT_WHOLE = {
    "documents": "whole documents",
    "groups": "whole groups",
    "blocks": "blocks of neighbouring documents",
}
_FAULTY_REPLIES = {"refusals": "got a refusal", "cut_off": "got a reply that was cut off", "bad_json": "got bad JSON"}


def how_it_was_made(labels: Labels) -> list[str]:
    corpus = next(iter(labels)).record.corpus
    facts: list[Callable[[Row], str]] = [
        _design,
        lambda row: gaps.in_brief(row.missing),
        _cut,
        _training,
        _parent,
        _unlabelled,
        _changes,
        _steps,
        _subsets,
        _grid_ends,
        _duplicates,
        _remarks,
        _hallucinations,
        faulty_replies,
        _out_of_reach,
    ]
    sentences = [sentence for fact in facts for sentence in _for_rows(labels, fact)]
    if any(row.varies for row in labels):
        across = "folds, each the mean of its seeds" if any(len(row.folds) > 1 for row in labels) else "seeds"
        sentences.append(f"Cells are the mean ± sample standard deviation across {across}.")
    return [*sentences, *filter(None, [_mixed_precisions(labels), corpus.note])]


def what_was_cut(labels: Labels) -> list[str]:
    """The facts that change what a score means, and so are printed wherever it is."""

    def cut(row: Row) -> str:
        record, cap = row.record, row.record.corpus.limits.get("max_train")
        parts = [
            f"trained on at most {plural(cap, 'document')}" if cap and row.amount.is_whole else "",
            "the quick recipe" if record.recipe == "quick" and record.history else "",
            _steps(row) if record.identity.step_rule != OWN_STEPS else "",
            "tuned on further labels" if "validation" in record.subsets else "",
        ]
        return "; ".join(filter(None, parts))

    record = next(iter(labels)).record
    is_selected = record.data_version and record.data_version.selection
    types = [f"Types were selected or renamed, to {', '.join(record.identity.types)}."] if is_selected else []
    return [*types, *_for_rows(labels, cut)]


def hardware_note(rows: Iterable[Row]) -> str:
    hardware = sorted({run.record.hardware for row in rows for run in row.runs} - {""})
    caveat = ", so times are not comparable" if len(hardware) > 1 else ""
    return f"Measured on {' and '.join(map(hardware_words, hardware))}{caveat}."


def hardware_words(hardware: str) -> str:
    """Records keep the plural, so that those of one machine stay equal from release to release."""
    return hardware.replace(", 1 threads", ", 1 thread")


def runs_note(rows: Sequence[Row], shows_spread: bool = True) -> str:
    runs = span_of(len(row.runs) for row in rows)
    spread = "; ± is the standard deviation" if shows_spread and any(row.varies for row in rows) else ""
    return "Each cell is one run." if runs == "1" else f"Each cell is the mean of {runs} runs{spread}."


def span_of(values: Iterable[int]) -> str:
    ordered = sorted(values)
    low, high = ordered[0], ordered[-1]
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _mixed_precisions(rows: Iterable[Row]) -> str:
    """One row may hold runs from several machines, since the device is not in a run's key."""
    records = (run.record for row in rows for run in row.runs)
    used = Counter(record.environment.get("auto_precision", "") for record in records if record.history)
    del used[""]
    listed = " and ".join(f"{plural(count, 'run')} in {name}" for name, count in sorted(used.items()))
    return f"With precision=auto, the hardware trained {listed}, which moves scores." if len(used) > 1 else ""


def _for_rows(labels: Labels, fact: Callable[[Row], str]) -> list[str]:
    """A fact that holds for every row is said once."""
    groups = grouped(labels, fact)
    if len(groups) == 1:
        return [f"{text[0].upper()}{text[1:]}." for text in groups if text]
    return [f"{_named(rows, labels)}: {text}." for text, rows in groups.items() if text]


def _named(rows: Sequence[Row], labels: Labels) -> str:
    """The shortest wording that tells these rows from the table's others."""
    names = short_names(labels)
    rows, others = by_name(rows), by_name(row for row in labels if row not in rows)
    if 2 * len(others) < len(rows):
        return f"All but {' and '.join(names[row] for row in others)}"
    return ", ".join(dict.fromkeys(names[row] for row in rows))


def _listed(noun: str, values: Sequence[int]) -> str:
    return f"{noun}{'s' if len(values) > 1 else ''} {', '.join(map(str, values))}"


def _design(row: Row) -> str:
    tests = [runs[0].record.sizes["test"] for runs in row.by_fold.values()]
    documents, mentions = sum(t.documents for t in tests), sum(sum(t.mentions.values()) for t in tests)
    sample = " (a fixed sample)" if "max_test" in row.record.corpus.limits else ""
    tested = f"{plural(documents, 'document')}{sample} with {plural(mentions, 'mention')}"
    if row.record.is_outside:
        seeds = f" with {_listed('seed', row.seeds)}" if len(row.seeds) > 1 else ""
        return f"{'a kept model' if row.record.about else 'predicted outside nerbench'}{seeds}, on {tested}"
    recipes = " and ".join(sorted({run.record.recipe for run in row.runs}))
    absent = len(row.folds) * len(row.seeds) - len(row.runs)
    is_seedless = row.record.deterministic and len(row.seeds) == 1 and not row.amount.is_drawn
    seeds = "deterministic, so one seed" if is_seedless else _listed("seed", row.seeds)
    return (
        f"recipe {recipes}; {_listed('fold', row.folds)}; {seeds}"
        f"{f' ({absent} of these runs missing)' if absent else ''}; "
        f"tested on {tested}"
    )


def _cut(row: Row) -> str:
    if not (facts := row.record.facts).cut:
        return ""
    what = "folds were" if "fold_1" in row.record.corpus.splits else "the validation tenth was"
    by = f" (--group {facts.group})" if facts.group and facts.cut == "groups" else ""
    return f"{what} cut as {_KEPT_WHOLE[facts.cut]}{by}, with near duplicates kept together"


def _training(row: Row) -> str:
    if row.budget == 0 or row.record.is_outside:
        return ""
    train, validation = (span_of(r.record.sizes[role].documents for r in row.runs) for role in ("train", "validation"))
    return f"{train} training and {'no' if validation == '0' else validation} validation documents a run"


def _parent(row: Row) -> str:
    return "labels, steps, times and seen mentions are those of its last training alone" if row.record.start else ""


def _unlabelled(row: Row) -> str:
    sizes = [size for run in row.runs if (size := run.record.sizes.get("unlabelled")) and size.documents]
    documents, words = (size.documents for size in sizes), (size.words for size in sizes)
    return f"also learnt from {span_of(documents)} unlabelled documents of {span_of(words)} words" if sizes else ""


def _changes(row: Row) -> str:
    return f"set away from the recipe: {', '.join(changes)}" if (changes := row.record.changes) else ""


def _steps(row: Row) -> str:
    if row.record.identity.step_rule == OWN_STEPS:
        taken = [round(run.record.counters.get("train", {}).get("steps", 0)) for run in row.runs]
        return f"{span_of(taken)} steps, by its own recipe"
    limits = [limit for run in row.runs if (limit := run.record.identity.step_limit)]
    if row.record.identity.step_rule == RACE_STEPS:
        return f"{span_of(limits)} steps, as recommend chose"
    return f"{span_of(limits)} steps, as many as {row.record.identity.step_rule}" if limits else ""


def _subsets(row: Row) -> str:
    parts = []
    if row.budget and "validation" in row.record.subsets:
        parts.append(f"tuned on a second subset, so {2 * row.budget} mentions a type were used")
    elif "validation" in row.record.subsets:
        parts.append("tuned on a second sample of documents, so more were labelled than trained on")
    for role in row.record.subsets:
        if inexact := [run.record for run in row.runs if not run.record.subsets[role].exact]:
            counts = [r.sizes[role].mentions.get(name, 0) for r in inexact for name in r.identity.types]
            parts.append(
                f"no {role} subset has exactly {row.budget} mentions of every type in {len(inexact)} of "
                f"{plural(len(row.runs), 'run')}, so each type got at least {row.budget} or all it has, "
                f"with the least excess ({span_of(counts)} a type)"
            )
    if not all(subset.proven_smallest for run in row.runs for subset in run.record.subsets.values()):
        best = "the smallest" if row.amount.subsets == FEWEST else "to have the least excess"
        parts.append(f"the solver stopped before proving its subset {best}")
    return "; ".join(parts)


def _grid_ends(row: Row) -> str:
    """The best value may lie beyond the grid, which would be unfair to this system."""
    parts = []
    for name, values in row.record.identity.grid.items():
        if (
            len(values) > 2
            and not row.record.identity.trials
            and all(isinstance(value, int | float) for value in values)
        ):
            chosen = Counter(run.record.options[name] for run in row.runs)
            parts += [
                f"{name}={end}, an end of the grid, won in {chosen[end]} of {plural(len(row.runs), 'run')}"
                for end in (min(values), max(values))
                if 2 * chosen[end] > len(row.runs)
            ]
    return "; ".join(parts)


def _duplicates(row: Row) -> str:
    shared = sum(max(run.record.duplicates for run in runs) for runs in row.by_fold.values())
    return f"{plural(shared, 'test text')} also in training or validation" if shared else ""


def _remarks(row: Row) -> str:
    return "; ".join(dict.fromkeys(note for run in row.runs for note in run.record.notes))


def _hallucinations(row: Row) -> str:
    counters = [run.record.counters.get("predict", {}) for run in row.runs]
    answers, invented = (sum(counts.get(name, 0) for counts in counters) for name in ("answers", "hallucinations"))
    if not answers:
        return ""
    return f"{invented:,} of {plural(answers, 'answer')} ({invented / answers:.1%}) were hallucinated and give no span"


def faulty_replies(row: Row) -> str:
    """Those in training are a teacher's."""
    counters = [run.record.counters.get(phase, {}) for run in row.runs for phase in ("train", "predict")]
    requests, unknown = (sum(counts.get(name, 0) for counts in counters) for name in ("requests", "unknown_types"))
    faults = [
        f"{count:,} {wording}"
        for name, wording in _FAULTY_REPLIES.items()
        if (count := sum(counts.get(name, 0) for counts in counters))
    ]
    parts = [f"of {plural(requests, 'request')}, {', '.join(faults)}"] if faults else []
    return "; ".join([*parts, *([f"{plural(unknown, 'answer')} of an unknown type gave no span"] if unknown else [])])


def _out_of_reach(row: Row) -> str:
    listed = ", ".join(f"{count:,} {reason}" for reason, count in sorted(row.out_of_reach.items()))
    return f"test mentions out of reach, which count as missed: {listed}" if listed else ""
