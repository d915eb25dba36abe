"""How a run tells its caller what it is doing. The terminal and Prefect each listen in their own way."""


class Progress:
    """Hears about a run and does nothing. Subclasses override what they show."""

    def stage_started(self, name: str) -> None:
        pass

    def advanced(self, done: float, total: float) -> None:
        """The running stage has finished `done` of at most `total` units in its present phase."""

    def stage_finished(self, name: str, seconds: float) -> None:
        pass
