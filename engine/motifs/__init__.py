"""Which motifs a bacterium methylates."""

from fastmotif.engine.motifs.scanning import scan

__all__ = ["scan"]
