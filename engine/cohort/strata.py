"""Who is compared with whom: samples of one group and, on chrX and chrY, of one sex."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fastmotif.engine.cohort.settings import CohortSettings
from fastmotif.kernels.compile import I32, Bools

Kind = Literal["autosome", "X", "Y"]


@dataclass(frozen=True)
class Stratum:
    number: int  # in the model
    group: str | None
    sex: str | None  # None on the autosomes
    members: Bools  # by sample
    reference: Bools  # the members whose counts make the model
    min_samples: int
    log_prior: I32 = field(default_factory=lambda: np.empty(0, np.int32))

    @property
    def large_enough(self) -> bool:
        return bool(self.reference.sum() >= self.min_samples)

    def covers(self, kind: Kind) -> bool:
        if self.sex is None:
            return kind == "autosome"
        return kind == "X" or (kind == "Y" and self.sex == "male")


def form_strata(
    groups: Sequence[str | None], sexes: Sequence[str | None], settings: CohortSettings
) -> list[Stratum]:
    """A sample of unknown sex is in no stratum on chrX and chrY, and so is not tested there."""
    pairs = {(group, sex) for group, own in zip(groups, sexes, strict=True) for sex in (None, own)}
    strata = []
    for number, (group, sex) in enumerate(sorted(pairs, key=lambda pair: (pair[0] or "", pair[1] or ""))):
        members = members_of(group, sex, groups, sexes)
        strata.append(
            Stratum(number, group, sex, members, members, settings.samples_needed(int(members.sum())))
        )
    return strata


def members_of(
    group: str | None, sex: str | None, groups: Sequence[str | None], sexes: Sequence[str | None]
) -> Bools:
    return np.array(
        [own == group and sex in (None, own_sex) for own, own_sex in zip(groups, sexes, strict=True)]
    )
