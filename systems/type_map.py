"""Matching an existing model's types to a corpus's."""

from collections.abc import Mapping, Sequence

from benchmark import EntityType, InputError, find_type, in_plain_words, unknown

TYPES_HELP = "the model's types to the corpus's, as in ORG=group,MISC=product; like names match"


def map_types(theirs: Sequence[str], types: Sequence[EntityType], given: str, required_by: str = "") -> dict[str, str]:
    """`required_by` names the system, if it is of no use without a match."""
    ours = [kind.name for kind in types]
    by_words = {in_plain_words(name): name for name in ours}
    mapping = {name: match for name in theirs if (match := by_words.get(in_plain_words(name)))}
    for pair in filter(str.strip, given.split(",")):
        source, _, target = map(str.strip, pair.partition("="))
        if not (source_type := find_type(source, theirs)):
            raise unknown("type of the model", source, theirs)
        if not (target_type := find_type(target, ours)):
            raise unknown("type of the corpus", target, ours)
        mapping[source_type] = target_type
    if required_by and not mapping:
        raise InputError(
            f"none of the model's types ({', '.join(theirs)}) is one of the corpus's; "
            f"map them, as in --set {required_by}.types={next(iter(theirs), 'ORG')}={ours[0]}"
        )
    return mapping


def in_words(mapping: Mapping[str, str]) -> str:
    return ", ".join(f"{source} as {target}" for source, target in mapping.items())
