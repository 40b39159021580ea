"""Sides take turns, so that a drift in the machine's speed falls on all of them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from benchmarks.figures import Figure

PAUSE = 0.15  # OpenBLAS's threads spin for about 0.1 s after a call
TURN = 0.1  # a quicker side repeats within its turn, so that it is not timed only from cold
BUDGET = 6.0  # a side that has had this many seconds takes no more turns


@dataclass
class Side:
    once: Callable[[], float]  # does the work, and gives the seconds that it took
    kkt: Callable[[], float | None] = lambda: None  # of the last answer
    note: str = ""
    seconds: list[float] = field(default_factory=list)


def local(call: Callable[[], Any], check: Callable[[Any], float | None] | None = None) -> Side:
    """A side that is timed in this process. Its first call is a warm-up, unless it is slow."""
    answers = [None]

    def once() -> float:
        start = time.perf_counter()
        answers[0] = call()
        return time.perf_counter() - start

    side = Side(once, lambda: check(answers[0]) if check else None)
    if (first := once()) > 5 * BUDGET:
        side.seconds.append(first)
    return side


def race(sides: dict[str, Side | Figure], repeats: int) -> dict[str, Figure]:
    """Each side's median. A side that is a figure already is passed through."""
    running = {name: side for name, side in sides.items() if isinstance(side, Side)}
    for _ in range(repeats):
        for side in running.values():
            if sum(side.seconds) < BUDGET:
                side.seconds.append(turn(side.once))
    return {
        name: Figure(median(side.seconds), kkt=side.kkt(), note=side.note)
        if isinstance(side, Side)
        else side
        for name, side in sides.items()
    }


def turn(once: Callable[[], float]) -> float:
    time.sleep(PAUSE)
    seconds = [once()]
    while sum(seconds) < TURN and len(seconds) < 50:
        seconds.append(once())
    return median(seconds)
