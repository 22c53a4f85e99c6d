"""What samples and chromosomes are called."""

import re
from pathlib import Path

# What the tools append to a sample's name, and the extensions of any table.
_SUFFIX = re.compile(
    r"""( \.(b?gz|txt|tsv|csv|tab|bed|bedgraph|bg|bedmethyl|cov|zero|bismark|dss|allc|methylkit)
        | \.(combined|merged_CpG_evidence)
        | [._](CpG|CpG_report|CX_report)
        )$""",
    re.IGNORECASE | re.VERBOSE,
)


def sample_name(path: Path) -> str:
    """A file's name less the suffixes of its format: `s01.cov.gz` is `s01`."""
    name = path.name
    while (suffix := _SUFFIX.search(name)) and suffix.start() > 0:
        name = name[: suffix.start()]
    return name


def chromosome_key(name: str) -> str:
    """One key for UCSC's and Ensembl's spellings: `chr1` and `1` give `1`; `chrM` and `MT` give `MT`."""
    key = name[3:] if name[:3].lower() == "chr" and len(name) > 3 else name
    return {"M": "MT", "m": "MT", "mt": "MT", "Mt": "MT", "x": "X", "y": "Y"}.get(key, key)
