"""Phrases that messages and reports share."""


def plural(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1.5:
        return f"{max(seconds, 0.1):.1f} seconds"
    for unit, size, most in [("seconds", 1, 120), ("minutes", 60, 120), ("hours", 3600, 72)]:
        if seconds < most * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


def file_size(size: float) -> str:
    for unit, factor in [("GB", 1e9), ("MB", 1e6)]:
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"
