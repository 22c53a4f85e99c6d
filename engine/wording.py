"""Counts and lists, as sentences give them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Such as "no reads", "1 read" and "1,200 reads"."""
    return f"{f'{count:,}' if count else 'no'} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    rest = len(names) - most
    return ", ".join(names[:most]) + f" and {rest:,} more" * (rest > 0)
