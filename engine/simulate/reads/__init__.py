"""PacBio reads with known truth."""

from fastmotif.engine.simulate.reads.organisms import Organism, random_organisms
from fastmotif.engine.simulate.reads.sample import simulate_reads

__all__ = ["Organism", "random_organisms", "simulate_reads"]
