"""A sample's sex, from chrY's coverage, chrX's depth, and the half-methylated islands of an inactive X."""

from typing import NamedTuple

from fastmotif.engine.cohort.ingest import Stored

FEWEST_SITES = 50  # of X; fewer are a locus or two, whose depth and level say little
FEWEST_Y_SITES = 10
Y_SHARE = 0.04  # of X's sites. Human males have about 0.14; females, a trace from mismapped reads
ONE_X, TWO_X = 0.68, 0.8  # X's depth over the autosomes', either side of the midpoint of 0.5 and 1
LEAST_DEPTH = 4  # in shallower data most sites have one read, whatever their copy number
USUAL_MIDDLE = 0.15  # the share of half-methylated sites to assume where there are no autosomes


class Signs(NamedTuple):
    """What one sample shows or, for a cohort, what any of its samples does."""

    y: bool = False
    one_x: bool = False
    two_x: bool = False
    inactive_x: bool = False


def signs_of(stored: Stored) -> Signs:
    autosomes, x, y = stored.autosomes, stored.x, stored.y
    if x.sites < FEWEST_SITES:
        return Signs(
            y=y.sites >= FEWEST_SITES and y.reads * autosomes.sites > 0.25 * y.sites * autosomes.reads > 0
        )
    has_y = y.sites >= FEWEST_Y_SITES and min(y.sites / x.sites, y.reads / x.reads) >= Y_SHARE
    one_x = two_x = inactive = False
    if autosomes.sites >= FEWEST_SITES and autosomes.reads >= LEAST_DEPTH * autosomes.sites:
        copies = (x.reads / x.sites) / (autosomes.reads / autosomes.sites)
        one_x, two_x = copies < ONE_X, copies > TWO_X
    if x.judged >= FEWEST_SITES:
        known = autosomes.judged >= FEWEST_SITES
        excess = x.middle / x.judged - (autosomes.middle / autosomes.judged if known else USUAL_MIDDLE)
        lacks_islands = known and x.low / x.judged < 0.5 * autosomes.low / autosomes.judged
        # Islands are a fifth of X's CpGs or so; where they are plainly missing, less excess will do.
        inactive = excess > (0.03 if lacks_islands else 0.15)
    return Signs(has_y, one_x, two_x, inactive)


def any_signs(signs: list[Signs]) -> Signs:
    return Signs(*map(any, zip(*signs, strict=True)))


def infer_sex(stored: Stored, cohort: Signs) -> str | None:
    """ "male", "female", "unclear" where the signs disagree (as in XXY or X0), or None for lack of data."""
    own = signs_of(stored)
    if own.y:
        return "unclear" if own.two_x and own.inactive_x else "male"
    if stored.x.sites < FEWEST_SITES:
        return None
    if own.one_x:
        return "unclear" if cohort.y or (own.inactive_x and cohort.two_x) else "male"
    if own.inactive_x or cohort.y:
        return "female"
    if cohort.inactive_x:
        return "unclear" if own.two_x and stored.y.sites < FEWEST_Y_SITES else "male"
    return "female" if own.two_x else None
