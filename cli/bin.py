def bin_contigs() -> None:
    raise NotImplementedError
