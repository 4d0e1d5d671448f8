"""How to read corpus files."""

from dataclasses import dataclass

from benchmark.errors import unknown

# Each name that --format takes, to the reader that handles it.
FORMATS = {
    "conll": "columns",
    "conllup": "columns",
    "uner": "columns",
    "csv": "csv",
    "jsonl": "json-lines",
    "doccano": "json-lines",
    "prodigy": "json-lines",
    "label-studio": "json",
    "brat": "brat",
    "parquet": "parquet",
}
OFFSET_UNITS = ("code-points", "utf-16")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What is not given is found from the file's content. Columns count from 1."""

    format: str | None = None
    encoding: str = "utf-8"
    offsets: str | None = None
    tag_column: int | None = None
    token_column: int | None = None
    prediction_column: int | None = None
    group: str | None = None  # the field, column or comment that names each document's group
    strict: bool = False  # drop mentions whose tags break the scheme, where conlleval would repair them
    predictions: bool = False  # of several tag columns read the last, where conlleval keeps predictions

    def __post_init__(self) -> None:
        for name, choices in (("format", FORMATS), ("offsets", OFFSET_UNITS)):
            if value := getattr(self, name):
                if value.lower() not in choices:
                    raise unknown(f"value of --{name}", value, choices)
                object.__setattr__(self, name, value.lower())
