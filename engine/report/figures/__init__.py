"""Each figure, defined once, for the page and for files alike."""
