"""How an analysis tells its caller what it is doing."""


class Progress:
    """Shows nothing. The command line's subclass draws a bar."""

    def stage(self, description: str, total: float | None = None) -> None:
        """Begin a stage of `total` units of work, or of unknown length."""

    def advance(self, amount: float = 1) -> None:
        """Count finished work towards the current stage."""


SILENT = Progress()
