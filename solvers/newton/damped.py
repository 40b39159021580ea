"""Proximal Newton with a line search, which reaches the optimum from any start.

A search is a generator that asks for the loss at one place at a time. Many searches can then run
side by side, and share each pass over the rows.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.newton.penalty import ImplicitHessian, PointPenalty

MAX_STEPS, MAX_TRIALS = 500, 60
FAST = 0.02  # A Hessian is kept while each step leaves no more than this share of the residual.
FAR = 1e-2  # a residual from which a step changes the Hessian too much to keep it
SETTLED = 1e-10  # a step's size, relative to the coefficients', that changes no digit of note
FLAT = 1e-10  # a residual at which steps that do not shrink are leading nowhere


@dataclass(frozen=True)
class Request:
    b: Floats
    hessian: bool
    precise: bool  # single precision has failed to do for the Hessian


@dataclass(frozen=True)
class Evaluation:
    loss: float
    gradient: Floats
    hessian: Floats | ImplicitHessian | None


@dataclass(frozen=True)
class Optimum:
    b: Floats
    kkt_residual: float
    evaluation: Evaluation  # at `b`, with the last Hessian that was taken
    # The step that was still to take, if the steps would not shrink as the gradient vanished.
    unsettled: Floats | None = None
    columns: Indices | None = None  # those that `evaluation` covers, if not all

    def degrees_of_freedom(self, penalty: PointPenalty) -> float:
        b = self.b
        if self.columns is not None:
            penalty, b = penalty.on(self.columns), b[penalty.places(self.columns)]
        assert self.evaluation.hessian is not None
        return penalty.degrees_of_freedom(self.evaluation.hessian, b)


Search = Generator[Request, Evaluation, Optimum]


def minimise(
    penalty: PointPenalty,
    b: Floats,
    tolerance: float,
    settle: bool = False,
    here: Evaluation | None = None,
) -> Search:
    """Search from `b`, where the loss is `here` if that is known.

    With `settle` a small residual is not enough, and the steps must become small too. Where the
    loss is nearly flat, the gradient vanishes long before the coefficients are right.
    """
    here = here or (yield Request(b, True, False))
    hessian, fresh, noise = here.hessian, False, 1e-15 * abs(here.loss)
    residual, previous = penalty.violations(here.gradient, b)[1], np.inf
    size, stuck, unsettled = np.inf, 0, None
    for done in range(MAX_STEPS):
        if residual <= tolerance and not settle:
            break
        assert hessian is not None
        step = penalty.step(hessian, here.gradient, b)
        size, earlier_size = np.abs(step).max(), size
        if size <= SETTLED * np.abs(b).max() and residual <= tolerance:
            break
        stuck = stuck + 1 if residual <= FLAT and size > earlier_size / 2 else 0
        if stuck > 3 and (size <= 1e-6 * np.abs(b).max() or not penalty.holds_back(step)):
            unsettled = step
            break
        slow = residual > FAST * previous and (here.hessian is None or done > 2)
        renew = slow or residual > FAR or stuck > 0
        gain, length = here.gradient @ step - penalty.change(b, step), 1.0
        for trial in range(MAX_TRIALS):
            moved = np.clip(b + length * step, penalty.weights.lower, penalty.weights.upper)
            there = yield Request(moved, renew or trial > 0, done > 3)
            left, taken = penalty.violations(there.gradient, moved)[1], moved - b
            rise, rounding = there.loss - here.loss, 1e-11 * abs(here.loss) + noise
            # Near the optimum rounding hides the change in the loss, but the gradients give it.
            by_slopes = float(-0.5 * (here.gradient + there.gradient) @ taken)
            blurred = length * gain <= 1e3 * rounding and abs(rise - by_slopes) <= rounding
            rise = (by_slopes if blurred else rise) + penalty.change(b, taken)
            falls = rise <= -1e-4 * length * gain < 0 and left < np.inf
            if falls or (blurred and (left < residual or stuck)):
                break
            if not gain > 0 or (blurred and trial > 2):
                length = 0.0
                break
            shrink = float(0.5 * length * gain / (rise + length * gain))  # a parabola's minimum
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        else:
            length = 0.0
        if length:
            b, here, previous, residual = moved, there, residual, left
        elif fresh or residual <= tolerance:
            break
        else:
            here = yield Request(b, True, True)
        fresh = here.hessian is not None and (done > 3 or not length)
        hessian = hessian if here.hessian is None else here.hessian
    return Optimum(b, residual, Evaluation(here.loss, here.gradient, hessian), unsettled)


def run_together(
    searches: Sequence[Search], evaluate: Callable[[dict[int, Request]], Sequence[Evaluation]]
) -> list[Optimum]:
    """`evaluate` answers the requests of the searches that are still open, by their places."""
    optima: dict[int, Optimum] = {}
    answers: dict[int, Evaluation | None] = dict.fromkeys(range(len(searches)))
    with np.errstate(all="ignore"):  # A trial step may overflow, and is then shortened.
        while True:
            requests = {}
            for place, answer in answers.items():
                try:
                    requests[place] = searches[place].send(answer)  # type: ignore[arg-type]
                except StopIteration as ended:
                    optima[place] = ended.value
            if not requests:
                return [optima[place] for place in range(len(searches))]
            answers = dict(zip(requests, evaluate(requests), strict=True))


def run(search: Search, evaluate: Callable[[Request], Evaluation]) -> Optimum:
    return run_together([search], lambda requests: [evaluate(requests[0])])[0]


def one_step_on(penalty: PointPenalty, optimum: Optimum) -> Floats:
    """Gives the point that a search would try next, which costs no pass over the rows."""
    evaluation = optimum.evaluation
    assert evaluation.hessian is not None
    step = penalty.step(evaluation.hessian, evaluation.gradient, optimum.b)
    # A long step would need a line search.
    return optimum.b + step * (np.abs(step).max() <= 0.5 * np.abs(optimum.b).max())
