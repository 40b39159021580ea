"""A simplex method for `Σ hinge(form·b − knot) + l2·Σ ridge·b²/2`.

A step passes every knot that it gains by passing, as in Barrodale and Roberts (1973). Where there
is a ridge, the directions that no hinge holds are kept conjugate, so that the optimum of a face is
one step away and every change of basis is an update of rank one.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel
from solvers.kernels.vectors import dot, largest, subtract

UNHELD, CURVED = -1, -2
LEVEL = 2e-14  # a slope, along a direction of unit length, that is rounding error
PARALLEL = 1e-11  # the cosine below which a direction does not move a hinge


class Hinges(NamedTuple):
    """Each has one slope below its knot, and a slope that is no smaller above it."""

    forms: Floats  # (hinges, columns)
    lengths: Floats  # of the forms
    below: Floats
    above: Floats
    noise: Floats  # within this of its knot, a hinge may count as on either side


class Basis(NamedTuple):
    """Each direction moves its own holder by 1, and no other hinge that is held."""

    directions: Floats  # (columns, columns)
    holders: Indices  # a hinge, `UNHELD`, or `CURVED` for one of the conjugate directions
    sides: Floats  # by hinge: −1, 1, or 0 where it is held at its knot


@kernel
def _exchange(directions: Floats, slot: int, images: Floats, scale: float) -> None:
    """Scale one direction, and take `images` times the result from each of the others."""
    pivot = directions[slot]
    for j in range(len(pivot)):
        pivot[j] *= scale
    for other in range(len(images)):
        if other != slot and images[other] != 0.0:
            subtract(directions[other], pivot, images[other])


@kernel
def _curve(basis: Basis, slot: int, ridge: Floats) -> bool:
    """Make a direction one of the conjugate ones, unless the ridge is flat along it."""
    direction, penalised = basis.directions[slot], 0.0
    for j in range(len(ridge)):
        penalised += direction[j] ** 2 * (ridge[j] > 0.0)
    if penalised <= 1e-20 * dot(direction, direction):
        return False
    image = ridge * direction
    scale = 1.0 / math.sqrt(dot(image, direction))
    _exchange(basis.directions, slot, np.dot(basis.directions, image * scale), scale)
    basis.holders[slot] = CURVED
    return True


@kernel
def _hold(basis: Basis, slot: int, hinge: int, form: Floats) -> None:
    """Give a hinge a direction. Curved ones are first reflected, so that only one moves it."""
    directions, holders = basis.directions, basis.holders
    images = np.dot(directions, form)
    if holders[slot] == CURVED:
        mirror = images * (holders == CURVED)
        length = math.copysign(math.sqrt(dot(mirror, mirror)), mirror[slot])
        mirror[slot] += length
        mixed = np.dot(mirror, directions)
        for other in range(len(holders)):
            if holders[other] == CURVED:
                subtract(directions[other], mixed, mirror[other] / (length * mirror[slot]))
                images[other] = 0.0
        images[slot] = -length
    _exchange(directions, slot, images, 1.0 / images[slot])
    holders[slot], basis.sides[hinge] = hinge, 0.0


@kernel
def rebuild(hinges: Hinges, basis: Basis, ridge: Floats) -> None:
    """From unit directions, hold each independent hinge whose side is 0, the last first."""
    directions, holders, sides = basis
    left = len(holders)
    for hinge in range(len(sides) - 1, -1, -1):
        if sides[hinge] != 0.0:
            continue
        sides[hinge], best, slot = 1.0, 1e-7 * hinges.lengths[hinge], UNHELD
        for other in range(len(holders) if left else 0):
            if holders[other] == UNHELD:
                size = abs(dot(directions[other], hinges.forms[hinge]))
                if size > best:
                    best, slot = size, other
        if slot != UNHELD:
            _hold(basis, slot, hinge, hinges.forms[hinge])
            left -= 1
    for other in range(len(holders)):
        if holders[other] == UNHELD:
            _curve(basis, other, ridge)


@kernel
def _sift(times: Floats, order: Indices, at: int, count: int) -> None:
    """Restore a heap that has its earliest time first."""
    time, hinge = times[at], order[at]
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and times[child + 1] < times[child]
        if times[child] >= time:
            break
        times[at], order[at], at = times[child], order[child], child
    times[at], order[at] = time, hinge


@kernel
def _line_search(
    hinges: Hinges,
    sides: Floats,
    gaps: Floats,
    gradient: Floats,
    direction: Floats,
    slope: float,
    curvature: float,
) -> tuple[float, int]:
    """Move `gaps` to the minimum along a unit direction; return its distance and hinge, if any."""
    rates = np.dot(hinges.forms, direction)
    times, order, count = np.empty(len(gaps)), np.empty(len(gaps), np.intp), 0
    for i in range(len(gaps)):
        times[count], order[count] = max(-gaps[i] / rates[i], 0.0), i
        count += sides[i] * rates[i] < -PARALLEL * hinges.lengths[i]
    for at in range(count // 2 - 1, -1, -1):
        _sift(times, order, at, count)
    distance, stop = 0.0, UNHELD
    while count and slope + curvature * times[0] < 0.0:
        distance, stop = times[0], order[0]
        jump = hinges.above[stop] - hinges.below[stop]
        slope += jump * abs(rates[stop])
        if slope + curvature * distance >= -LEVEL or (count == 1 and curvature == 0.0):
            break
        subtract(gradient, hinges.forms[stop], jump * sides[stop])
        sides[stop], stop, count = -sides[stop], UNHELD, count - 1
        times[0], order[0] = times[count], order[count]
        _sift(times, order, 0, count)
    if stop == UNHELD and curvature > 0.0:
        distance = -slope / curvature
    subtract(gaps, rates, -distance)
    return distance, stop


@kernel
def descend(
    hinges: Hinges, knots: Floats, basis: Basis, ridge: Floats, l2: float, b: Floats, limit: int
) -> Floats:
    """Move `b` to the optimum, in at most `limit` steps, and return each hinge's slope there."""
    (forms, _, below, above, noise), (directions, holders, sides) = hinges, basis
    for _ in range(2):
        for slot, hinge in enumerate(holders):
            if hinge >= 0:
                subtract(b, directions[slot], dot(forms[hinge], b) - knots[hinge])
    gaps, duals = np.dot(forms, b) - knots, np.zeros(len(knots))
    for i in range(len(knots)):
        if sides[i] != 0.0:
            sides[i] = np.sign(gaps[i]) if abs(gaps[i]) > noise[i] else sides[i]
            duals[i] = above[i] if sides[i] > 0.0 else below[i]
    gradient = np.dot(duals, forms)
    for done in range(limit + 1):
        shrinkage = l2 * ridge * b
        slopes, level = np.dot(directions, gradient + shrinkage), LEVEL * (1 + largest(shrinkage))
        steepest, slot, side, curved = level, UNHELD, 0.0, UNHELD
        for other, hinge in enumerate(holders):
            up = -slopes[other] - (above[hinge] if hinge >= 0 else 0.0)
            down = slopes[other] + (below[hinge] if hinge >= 0 else 0.0)
            if max(up, down) > 0.0:
                gain = max(up, down) / math.sqrt(dot(directions[other], directions[other]))
                if hinge == CURVED and gain > level:
                    curved = other
                elif gain > steepest:
                    steepest, slot, side = gain, other, 1.0 if up > down else -1.0
        if done == limit or (slot == UNHELD and curved == UNHELD):
            break
        if curved == UNHELD:
            hinge = holders[slot]
            if hinge >= 0:
                sides[hinge], holders[slot] = side, UNHELD
                subtract(gradient, forms[hinge], -(above[hinge] if side > 0.0 else below[hinge]))
            if l2 > 0.0 and _curve(basis, slot, ridge):
                continue
            direction = side * directions[slot]
        else:
            slot, direction = curved, -np.dot(slopes * (holders == CURVED), directions)
        direction /= math.sqrt(dot(direction, direction))
        slope = dot(direction, gradient + shrinkage)
        curvature = 0.0 if curved == UNHELD else l2 * dot(direction, ridge * direction)
        distance, stop = _line_search(hinges, sides, gaps, gradient, direction, slope, curvature)
        subtract(b, direction, -distance)
        if stop != UNHELD:
            subtract(gradient, forms[stop], above[stop] if sides[stop] > 0.0 else below[stop])
            _hold(basis, slot, stop, forms[stop])
        elif curved == UNHELD:
            break
    for i in range(len(knots)):
        duals[i] = above[i] if sides[i] > 0.0 else below[i]
    for slot, hinge in enumerate(holders):
        if hinge >= 0:
            duals[hinge] = min(max(-slopes[slot], below[hinge]), above[hinge])
    return duals
