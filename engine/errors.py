"""Failures that a user can mend. Each message is one line: the file, the cause and the cure."""


class FastmotifError(Exception):
    """An expected failure."""

    exit_code = 1


class DataError(FastmotifError):
    """An input is damaged, or does not fit the others."""

    def __init__(self, source: object, problem: str) -> None:
        super().__init__(str(source), problem)  # both kept as arguments, so that the error pickles

    def __str__(self) -> str:
        return ": ".join(self.args)


class UsageError(FastmotifError):
    """The arguments ask for something that cannot be done."""

    exit_code = 2
