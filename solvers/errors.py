"""What a solver raises when the rows and the config admit no answer."""


class Unsolvable(Exception):
    """The message names the cause and the mend; `term` is the term at fault, if one is."""

    def __init__(self, message: str, term: int | None = None) -> None:
        super().__init__(message)
        self.term = term
