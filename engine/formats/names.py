"""What samples and chromosomes are called."""

import re
import unicodedata
from pathlib import Path

# What the tools append to a sample's name, and the extensions of any table.
_SUFFIX = re.compile(
    r"""( \.(b?gz|txt|tsv|csv|tab|bed|bedgraph|bg|bedmethyl|cov|zero|bismark|dss|allc|methylkit)
        | \.(combined|merged_CpG_evidence)
        | [._](CpG|CpG_report|CX_report)
        )$""",
    re.IGNORECASE | re.VERBOSE,
)
_HUMAN_REFSEQ = {f"NC_{number:06}": str(name) for number, name in enumerate([*range(1, 23), "X", "Y"], 1)}
_HUMAN_REFSEQ["NC_012920"] = "MT"


def sample_name(path: Path) -> str:
    """A file's name less the suffixes of its format: `s01.cov.gz` is `s01`."""
    name = unicodedata.normalize("NFC", path.name)  # macOS stores an accent apart from its letter
    while (suffix := _SUFFIX.search(name)) and suffix.start() > 0:
        name = name[: suffix.start()]
    return name


def chromosome_key(name: str) -> str:
    """One key for all spellings: `chr1`, `1` and `NC_000001.11` give `1`; `chrM` gives `MT`."""
    if name.startswith("NC_"):
        return _HUMAN_REFSEQ.get(name.partition(".")[0], name)
    key = name[3:] if name[:3].lower() == "chr" and len(name) > 3 else name
    return {"M": "MT", "MT": "MT", "X": "X", "Y": "Y"}.get(key.upper(), key)
