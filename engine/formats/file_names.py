"""File names made from the names in users' data."""

import re
from collections.abc import Iterable

LONGEST_STEM = 120


def file_stems(names: Iterable[str]) -> list[str]:
    """A plain stem for each name: it cannot leave its folder, pass for an option, or clash in any case."""
    stems: dict[str, str] = {}
    for name in names:
        stem = plain = re.sub(r"^[.-]|[^A-Za-z0-9._-]", "_", name)[:LONGEST_STEM] or "_"
        copy = 1
        while stem.lower() in stems:
            stem = f"{plain}_{(copy := copy + 1)}"
        stems[stem.lower()] = stem
    return list(stems.values())
