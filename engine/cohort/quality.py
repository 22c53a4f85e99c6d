"""Find samples that are off everywhere, as after a failed conversion or in another tissue."""

from typing import NamedTuple

import numpy as np

from fastmotif.engine.cohort.store import select
from fastmotif.kernels.compile import F64, I64
from fastmotif.kernels.counts import Sites

LOCUS_BASES = 2000  # CpGs further apart vary independently
FEWEST_LOCI = 100  # one disease can affect a good share of a smaller panel
FEWEST_LOW_LOCI = 15
# A cell is far off if it is this many deviations from the cohort's median, on the arcsine scale.
FAR, USUAL_SPREAD = 3.0, 0.08
LEAST_DEPARTURE, TIMES_USUAL = 0.02, 3.0
UNMETHYLATED = 0.08  # at sites below this level, reads that look methylated are mostly unconverted
MOST_BACKGROUND = 0.03  # a conversion rate under 97%, where the others' is complete
MOST_BIAS = 0.07  # in the mean level of the genome
DEVIATIONS = 4.0  # standard errors by which a sample must also differ, which matters with few loci or reads


class Measures(NamedTuple):
    """By sample, with each locus counting once; NaN with too few loci."""

    departure: F64  # the share of cells that are far from the cohort
    bias: F64  # the mean difference in level
    background: F64  # the same, at sites that the cohort leaves unmethylated, less the far cells
    errors: F64  # [sample, measure]: their standard errors


def median_levels(sites: Sites) -> F64:
    """By site. Unlike a fit, it is not swayed by a few samples that are off alike."""
    cells = np.diff(sites.start)
    site = np.repeat(np.arange(len(cells)), cells)
    ordered = np.sort(2.0 * site + sites.methylated / sites.depth) - 2.0 * site
    return np.where(
        cells >= 3,
        (ordered[sites.start[:-1] + (cells - 1) // 2] + ordered[sites.start[:-1] + cells // 2]) / 2,
        np.nan,
    )


def measure(sites: Sites, usual: F64, samples: int) -> Measures:
    """Compare each sample with the `usual` level of each site."""
    sites, usual = select(sites, ~np.isnan(usual)), usual[~np.isnan(usual)].clip(0, 1)
    cells = np.diff(sites.start)
    locus = np.cumsum(np.diff(sites.key // LOCUS_BASES, prepend=-1) != 0) - 1
    place = np.repeat(locus, cells) * samples + sites.sample
    expected, depth = np.repeat(usual, cells), sites.depth
    level = sites.methylated / depth
    # The expected level gets the same half read as the count, so that a shallow 0 of 2 is not far from 0.
    angles = [np.arcsin(np.sqrt((share * depth + 0.375) / (depth + 0.75))) for share in (level, expected)]
    far = (angles[0] - angles[1]) ** 2 > FAR**2 * (0.25 / (depth + 0.5) + USUAL_SPREAD**2)
    low = (expected < UNMETHYLATED) & ~far
    departure, departure_error = _mean_of_loci(place, far, samples, FEWEST_LOCI)
    bias, bias_error = _mean_of_loci(place, level - expected, samples, FEWEST_LOCI)
    background, background_error = _mean_of_loci(
        place[low], (level - expected)[low], samples, FEWEST_LOW_LOCI
    )
    errors = np.c_[departure_error, bias_error, background_error]
    return Measures(departure, bias, np.where(np.isnan(departure), np.nan, background), errors)


def _mean_of_loci(place: I64, values: F64, samples: int, fewest: int) -> tuple[F64, F64]:
    size = (int(place.max(initial=0)) // samples + 1) * samples
    cells, sums = (np.bincount(place, weights, size).reshape(-1, samples) for weights in (None, values))
    loci, of_locus = np.maximum(np.count_nonzero(cells, axis=0), 1), sums / np.maximum(cells, 1)
    mean = of_locus.sum(axis=0) / loci
    variance = np.maximum(np.square(of_locus).sum(axis=0) / loci - mean**2, 0)
    return np.where(loci >= fewest, mean, np.nan), np.sqrt(variance / loci)


def usual_of(measures: Measures) -> list[float]:
    """The median departure, bias and background of the samples that could be judged."""
    known = [values[~np.isnan(values)] for values in measures[:3]]
    return [float(np.median(values)) if len(values) else 0.0 for values in known]


def reasons(measures: Measures, usual: list[float]) -> list[str]:
    """Why each sample is flagged; empty where it is not."""
    found = []
    for own, errors in zip(np.column_stack(measures[:3]), measures.errors, strict=True):
        # Only differences that chance cannot explain count.
        departure, bias, background = np.where(np.abs(own - usual) > DEVIATIONS * errors, own - usual, 0)
        if background > MOST_BACKGROUND:
            found.append(f"unmethylated sites read {background:.0%} too high, as after a failed conversion")
        elif departure > 0 and own[0] > max(LEAST_DEPARTURE, TIMES_USUAL * usual[0]):
            found.append(
                f"{own[0]:.0%} of loci are far from the cohort, as in another tissue or a spoilt library"
            )
        elif abs(bias) > MOST_BIAS:
            found.append(f"levels are {abs(bias):.0%} too {'high' if bias > 0 else 'low'} throughout")
        else:
            found.append("")
    return found
