"""Which motifs a bacterium methylates."""
