def power() -> None:
    raise NotImplementedError
