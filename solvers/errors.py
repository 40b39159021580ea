"""What a solver raises when the rows and the config admit no answer."""


class Unsolvable(Exception):
    """The message names the cause and the mend; `term` is the term at fault, if one is."""

    def __init__(self, message: str, term: int | None = None) -> None:
        super().__init__(message)
        self.term = term


class Separation(Unsolvable):
    """The loss falls without end along some unpenalised terms, so it has no finite optimum."""

    def __init__(self, terms: list[int]) -> None:
        super().__init__("The fit has no finite optimum.", terms[0] if terms else None)
        self.terms = terms
