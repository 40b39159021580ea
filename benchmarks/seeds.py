"""Joins the lines that one piece of work gave on several seeds."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import median

from benchmarks.figures import Figure, Line, is_certified


def over_seeds(runs: list[list[Line]]) -> list[Line]:
    """Each figure and each ratio becomes its median. A KKT error becomes its worst."""
    alike: dict[tuple[str, int], list[Line]] = defaultdict(list)
    for lines in runs:
        seen: Counter[str] = Counter()
        for line in lines:
            alike[line.against, seen[line.against]].append(line)
            seen[line.against] += 1
    return [_joined(lines) for lines in alike.values()]


def _joined(lines: list[Line]) -> Line:
    ours = _median([line.ours for line in lines])
    theirs = [line.theirs for line in lines if line.theirs]
    ratios = [line.ratio for line in lines if line.ratio is not None]
    values = [line.ours.value for line in lines if line.ours.value is not None]
    verdicts = [line.met for line in lines if line.met is not None]
    return replace(
        lines[0],
        ours=ours,
        theirs=_median(theirs) if theirs else None,
        ratio=median(ratios) if ratios else None,
        met=bool(is_certified(ours) and 2 * sum(verdicts) > len(lines)) if verdicts else None,
        spread=tuple(ratios or values),
    )


def _median(figures: list[Figure]) -> Figure:
    values = [figure.value for figure in figures if figure.value is not None]
    return replace(
        figures[0],
        value=median(values) if values else None,
        kkt=max((figure.kkt for figure in figures if figure.kkt is not None), default=None),
        lower_bound=any(figure.lower_bound for figure in figures),
    )
