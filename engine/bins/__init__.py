"""Which contigs of a metagenome belong together."""

from fastmotif.engine.bins.binning import bin_contigs

__all__ = ["bin_contigs"]
