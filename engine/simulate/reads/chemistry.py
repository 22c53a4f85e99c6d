"""A made-up sequencing chemistry: how context, chance and errors shape a read.

Its overall figures resemble those of public Sequel II reads. Which contexts are slow is drawn at random.
"""

from dataclasses import dataclass

import numpy as np

from fastmotif.kernels.compile import F64, I16, U8
from fastmotif.kernels.simulate_reads import (
    CONTEXT_FIRST,
    CONTEXT_LAST,
    DELETION,
    INSERTION,
    LOG_STEP,
    LOWEST_LEVEL,
    MATCH,
    MISMATCH,
    Polymerase,
)

MEDIAN_FRAMES = 15.0
MOLECULE_SPREAD = 0.2  # of the log speed of a polymerase
CONTEXT_SPREAD = 0.3  # of log IPD between contexts; the slowest short words then reach about 1
QUIRK_SPREAD = 0.12
PAUSE_SHARE, PAUSE_FACTOR = 0.025, 10.0
ZERO_SHARE = 0.03  # of IPDs too short to time, beside those that round to 0 frames
SUBREAD_ERRORS = {INSERTION: 0.05, DELETION: 0.03, MISMATCH: 0.025}
HIFI_ERRORS = {INSERTION: 0.001, DELETION: 0.001, MISMATCH: 0.0005}
MOST_AVERAGED_PASSES = 30
DRAWS = 1 << 16  # the size of each table that 16 random bits look up


@dataclass(frozen=True)
class Chemistry:
    polymerase: Polymerase
    noise: I16  # (passes averaged - 1, DRAWS): levels to draw from
    events: U8  # (DRAWS,): steps of an alignment to draw from


def make_chemistry(seed: int, hifi: bool) -> Chemistry:
    random = np.random.default_rng(seed)
    polymerase = Polymerase(
        _in_steps(_context_effects(random)), _in_steps(random.normal(0, QUIRK_SPREAD, DRAWS)), _ipd_codes()
    )
    shape = (MOST_AVERAGED_PASSES if hifi else 1, DRAWS)
    waits = random.gamma(2.0, size=shape) * random.lognormal(0, 0.6, shape)
    chance = random.random(shape)
    waits[chance < PAUSE_SHARE] *= PAUSE_FACTOR
    waits[chance > 1 - ZERO_SHARE] = 1e-9
    means = np.cumsum(waits, axis=0) / np.arange(1, len(waits) + 1)[:, None]
    errors = HIFI_ERRORS if hifi else SUBREAD_ERRORS
    operations = random.choice([*errors, MATCH], DRAWS, p=[*errors.values(), 1 - sum(errors.values())])
    events = (operations + 16 * random.integers(1, 4, DRAWS) * (operations != MATCH)).astype(np.uint8)
    return Chemistry(polymerase, _in_steps(np.log(means * MEDIAN_FRAMES / np.median(waits[0]))), events)


def _in_steps(logs: F64) -> I16:
    return np.round(logs / LOG_STEP).astype(np.int16)


def _context_effects(random: np.random.Generator) -> F64:
    """Effects of single bases, pairs and triples, which fade with the distance from the active site."""
    offsets = np.arange(CONTEXT_LAST, CONTEXT_FIRST - 1, -1)
    reach = np.exp(-np.abs(offsets - 0.5) / np.where(offsets > 0, 4.0, 2.0))
    tables = np.zeros((3,) + (4,) * 6)
    for width, weight in ((1, 1.0), (2, 1.0), (3, 0.7)):
        for first in range(len(offsets) - width + 1):
            window = min(first // 3, 2)
            shape = np.ones(6, int)
            shape[first - 3 * window :][:width] = 4
            effect = random.normal(0, weight * reach[first : first + width].mean(), shape)
            tables[window] += effect - effect.mean()
    whole = tables.reshape(3, 64, 64)  # each window shares three bases with the next
    spread = np.sqrt(
        whole.var(axis=(1, 2)).sum()
        + 2 * sum((whole[i].mean(axis=0) * whole[i + 1].mean(axis=1)).mean() for i in range(2))
    )
    return np.asarray(tables.reshape(3, -1) * CONTEXT_SPREAD / spread)


def _ipd_codes() -> U8:
    """PacBio's one-byte code for each level: four runs of 64 codes, each twice as coarse as the last."""
    frames_of_code = np.concatenate([[0], np.cumsum(np.repeat([1, 2, 4, 8], 64))[:-1]])
    frames = np.exp(np.arange(LOWEST_LEVEL, np.log(frames_of_code[-1]) / LOG_STEP + 1) * LOG_STEP)
    return np.searchsorted((frames_of_code[:-1] + frames_of_code[1:]) / 2, frames).astype(np.uint8)
