def reads() -> None:
    raise NotImplementedError
