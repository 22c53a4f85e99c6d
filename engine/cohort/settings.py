"""What a user can choose about a cohort analysis. The command line reads its defaults here."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastmotif.engine.errors import UsageError

METHODS = ("predictive", "borealis")
FEWEST_SAMPLES = 3  # each needs two others to differ from
BOREALIS_SAMPLES, BOREALIS_FIT_DEPTH = 5, 5
SIGNIFICANT = 0.05  # the q up to which a site or region is counted as found


@dataclass(frozen=True)
class CohortSettings:
    method: str = "predictive"
    """"predictive", or "borealis" for the published method."""
    max_p: float = 0.001
    """Keep the sites up to this p in `outliers`."""
    min_depth: int = 10
    """The reads that a sample needs at a site for a p-value. Regions use shallower sites too."""
    min_fit_depth: int | None = None
    """The reads that a sample needs at a site to enter its model: 1, or 5 for borealis."""
    min_samples: int | None = None
    """The samples that a site needs for a model: 3, or 5 for borealis (all, in a smaller cohort)."""
    smoothing: bool = True
    """Whether borealis fits (methylated + 1, depth + 2)."""
    chromosomes: Sequence[str] = ()
    """Analyse only these."""
    min_shift: float = 0.2
    """The least difference in level that makes a region."""
    min_cpgs: int = 3
    """The fewest departing CpGs that make a region. One or two can be the work of a single SNP."""
    max_gap: int = 2000
    """The most bases between neighbouring CpGs of a region."""
    format: str | None = None
    """The format of every file, where their columns leave it in doubt."""
    keep_strands: bool = False
    """Keep a CpG's two cytosines as two sites."""
    genome_build: str | None = None
    """The build of the counts, such as hg38. An annotation or model that states another is refused."""
    borealis_tables: bool = False
    """Also write BOREALIS's own tables, in the folder `borealis`."""
    window_bytes: int = 1 << 21
    """The stored counts that one task works on. It changes memory and speed, never the result."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"--method {self.method} is unknown; choose {' or '.join(METHODS)}")
        if not 0 <= self.max_p <= 1:
            raise UsageError(f"--max-p is {self.max_p}; give a probability from 0 to 1")
        if not 0.05 <= self.min_shift <= 0.9:
            raise UsageError(f"--min-shift is {self.min_shift}; give a difference in level from 0.05 to 0.9")
        least = {"min_depth": 1, "min_fit_depth": 1, "min_samples": 2, "min_cpgs": 2, "max_gap": 1}
        for name, limit in least.items():
            if (value := getattr(self, name)) is not None and not limit <= value < 2**31:
                raise UsageError(
                    f"--{name.replace('_', '-')} is {value}; give a whole number from {limit} up"
                )
        names = [self.chromosomes] if isinstance(self.chromosomes, str) else self.chromosomes
        listed = tuple(part.strip() for name in names for part in str(name).split(",") if part.strip())
        object.__setattr__(self, "chromosomes", listed)

    @property
    def predictive(self) -> bool:
        return self.method == "predictive"

    @property
    def fit_depth(self) -> int:
        return self.min_fit_depth or (1 if self.predictive else BOREALIS_FIT_DEPTH)

    def samples_needed(self, available: int) -> int:
        """The samples that a site needs for a model, in a group of this size."""
        usual = FEWEST_SAMPLES if self.predictive else max(FEWEST_SAMPLES, min(BOREALIS_SAMPLES, available))
        return self.min_samples or usual
