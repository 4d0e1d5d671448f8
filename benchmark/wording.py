"""Phrases that messages and reports share."""

import math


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
    return f"{size / 1e3:.0f} kB" if size >= 1e3 else f"{size:.0f} bytes"


def rounded(value: float) -> str:
    """To two digits, or to a whole number if that has more. Never with an exponent."""
    return f"{value:,.{max(1 - math.floor(math.log10(value)), 0) if value > 0 else 0}f}"
