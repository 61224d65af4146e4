"""Counts, shares, lists and cells as a sentence gives them."""

from collections.abc import Sequence

from gapless.codecs.table.columns import text_of


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def listed(names: Sequence[str], most: int = 8) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def cell_text(value: object) -> str:
    """A date without its midnight, and a number without the noise of float arithmetic."""
    value = float(f"{value:.12g}") if isinstance(value, float) and not value.is_integer() else value
    return text_of(value).removesuffix(" 00:00:00").removeprefix("0 days ")
