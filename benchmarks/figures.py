"""Measured figures, and how a pair of them is held to a target."""

from dataclasses import dataclass, replace

CERTIFIED = 1e-9
FASTEST = "the fastest peer"


@dataclass(frozen=True)
class Figure:
    value: float | None  # None where there is none; the note says why
    unit: str = "s"  # "s", "MB", or a rate such as "rows/s"
    kkt: float | None = None
    note: str = ""
    lower_bound: bool = False  # the side was stopped after this long

    def __str__(self) -> str:
        if self.value is None:
            return "none"
        value, unit = self.value, self.unit
        if unit == "s" and value < 1:
            value, unit = value * 1e3, "ms"
        return f"{'> ' if self.lower_bound else ''}{digits(value)} {unit}"


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Line:
    """A row of the table."""

    ours: Figure
    against: str = ""
    theirs: Figure | None = None
    ratio: float | None = None
    target: str = ""
    met: bool | None = None  # None with no target, or with no figure to hold to it
    spread: tuple[float, ...] = ()  # each seed's ratio or, with none, its figure

    def noting(self, note: str) -> "Line":
        return replace(self, ours=replace(self.ours, note=note))


def faster(ours: Figure, against: str, theirs: Figure, at_least: float | None = None) -> Line:
    """The ratio is how many times faster Riata is."""
    ratio = _ratio(theirs, ours) if ours.unit == "s" else _ratio(ours, theirs)
    if at_least is None:
        return Line(ours, against, theirs, ratio)
    # A peer that was stopped may be slower still, so it can show a target met but not missed.
    unknown = ratio is None or (theirs.lower_bound and ratio < at_least)
    met = None if unknown else (ratio or 0) >= at_least and is_certified(ours)
    return Line(ours, against, theirs, ratio, f"≥ {at_least:g}× as fast", met)


def within(ours: Figure, against: str, theirs: Figure, at_most: float | None = None) -> Line:
    """The ratio is how many times more Riata takes."""
    ratio = _ratio(ours, theirs)
    if at_most is None:
        return Line(ours, against, theirs, ratio)
    met = None if ratio is None else ratio <= at_most and is_certified(ours)
    return Line(ours, against, theirs, ratio, f"≤ {at_most:g}× as much", met)


def under(ours: Figure, limit: float) -> Line:
    met = None if ours.value is None else ours.value < limit and is_certified(ours)
    return Line(ours, target=f"< {Figure(limit, ours.unit)}", met=met)


def at_most_more(ours: Figure, against: str, theirs: Figure, seconds: float) -> Line:
    met = (ours.value or 0.0) <= (theirs.value or 0.0) + seconds
    return Line(ours, against, theirs, _ratio(ours, theirs), f"≤ {seconds:g} s more", met)


def against_fastest(ours: Figure, peers: dict[str, Figure], at_least: float) -> list[Line]:
    """Gives a line that holds the fastest peer to the target, and then a line for each peer."""
    ranked = sorted(peers, key=lambda name: faster(ours, name, peers[name]).ratio or float("inf"))
    return [
        faster(ours, FASTEST, replace(peers[ranked[0]], note=ranked[0]), at_least),
        *(faster(ours, name, peers[name]) for name in ranked),
    ]


def _ratio(a: Figure, b: Figure) -> float | None:
    return a.value / b.value if a.value and b.value else None


def is_certified(figure: Figure) -> bool:
    return figure.kkt is None or figure.kkt <= CERTIFIED
