"""How the runs of a composite system depend on those of its voters and teachers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from benchmark.documents import Document
from benchmark.planning.run import Run


def with_planned_members(runs: Sequence[Run]) -> list[Run]:
    """A member becomes the experiment's own run if it has one, though a deterministic one may have another seed."""

    def sameness(run: Run) -> str:
        is_seedless = run.record.deterministic or not run.can_work
        return run.record.identity.key_without("seed") if is_seedless else run.record.identity.key

    def linked(run: Run) -> Run:
        members = {name: [linked(planned.get(sameness(m), m)) for m in named] for name, named in run.members.items()}
        return replace(run, members=members) if members else run

    if not any(run.members for run in runs):
        return list(runs)
    planned = {sameness(run): run for run in runs}
    return list(map(linked, runs))


def documents_to_label(runs: Sequence[Run]) -> dict[str, list[Sequence[Document]]]:
    """By a member's key, what these runs will ask it to predict. Doing that in its own run saves training it twice."""
    wanted: dict[str, list[Sequence[Document]]] = defaultdict(list)

    def ask(run: Run, asked: Sequence[Sequence[Document]]) -> None:
        validation = [run.split.validation] if run.record.identity.grid else []
        for name, members in run.members.items():
            is_voter = run.config.plugin.system.member_options[name] == "voter"
            sets = [*asked, *validation] if is_voter else [run.split.unlabelled]
            for member in members:
                wanted[member.record.identity.key] += [documents for documents in sets if documents]
                ask(member, sets)

    for run in runs:
        ask(run, [])
    return wanted
