"""Blocks of terms, each with the penalty that suits it.

A penalty is written as a prior. A block's coefficients are `shapes @ u`, where the entries of u are
independent and those of one component share a variance, which the rows decide. Every shape averages
zero over the rows, so a missing value or an unseen level has the average effect.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from solvers.additive.bases import Basis, Hats, Levels, Missing
from solvers.arrays import Floats, Indices

SMOOTH_WAVES = 4  # a curve's slowest cosines, which are penalised apart from the rest


class Component(IntEnum):
    INTERCEPT = 0
    LINE = 1
    SMOOTH = 2
    ROUGH = 3
    LEVELS = 4
    PAIR = 5


@dataclass(frozen=True, eq=False)
class Block:
    bases: tuple[Basis, ...]  # none for the intercept, and two for a pair
    shapes: Floats  # (terms, coordinates)
    components: Indices  # (coordinates,), ascending
    required: bool = False


@dataclass(frozen=True, eq=False)
class Margin:
    """One side of a pair."""

    basis: Basis
    shapes: Floats
    orders: Floats  # how fast each shape varies, from 1


INTERCEPT = Block((), np.ones((1, 1)), np.array([Component.INTERCEPT]), required=True)


def main_block(basis: Basis, shares: Floats, cyclic: bool, required: bool) -> Block:
    """`shares` is the part of the rows that each term holds."""
    if isinstance(basis, Missing):
        parts = {Component.LEVELS: np.ones((1, 1))}
    elif isinstance(basis, Hats):
        parts = _curve(basis, shares)
    elif len(basis) == 2:
        parts = {Component.LINE: _standardised(np.eye(2, 1), shares)}
    else:
        parts = {Component.LEVELS: _levels(basis, shares, cyclic)}
    parts = {component: shapes for component, shapes in parts.items() if shapes.size}
    components = np.repeat(list(parts), [shapes.shape[1] for shapes in parts.values()])
    return Block((basis,), np.hstack(list(parts.values())), components, required)


def margin(basis: Basis, shares: Floats, cyclic: bool) -> Margin:
    if len(basis) == 2:
        return Margin(basis, _standardised(np.eye(2, 1), shares), np.ones(1))
    if isinstance(basis, Levels):
        shapes = _levels(basis, shares, cyclic)
        return Margin(basis, shapes, np.ones(shapes.shape[1]))
    orders = np.arange(1.0, len(basis))
    return Margin(basis, _standardised(_waves(len(basis)), shares), orders)


def pair_block(first: Margin, second: Margin, limit: int, required: bool = False) -> Block:
    """The products of two margins' shapes, less those that vary too fast for `limit` to hold."""
    orders = np.outer(first.orders, second.orders).ravel()
    kept = np.flatnonzero(orders <= np.sort(orders)[:limit][-1])
    left, right = np.divmod(kept, len(second.orders))
    shapes = first.shapes[:, None, left] * second.shapes[None, :, right]
    components = np.full(len(kept), Component.PAIR)
    return Block((first.basis, second.basis), shapes.reshape(-1, len(kept)), components, required)


def _curve(basis: Hats, shares: Floats) -> dict[Component, Floats]:
    knots = basis.knots[:, None]
    line = _standardised((knots - knots[0]) / (knots[-1] - knots[0]), shares)
    count = len(basis) - 2 * basis.extend
    if count == 2:
        return {Component.LINE: line}
    waves = _waves(count)
    if basis.extend:
        # The line takes all of the drift, and alone goes on to the two outer knots.
        inner, weighted = line[1:-1], (shares * line[:, 0])[1:-1]
        waves -= inner * (weighted @ waves) / (weighted @ inner)
        waves = np.pad(waves, ((1, 1), (0, 0)), "edge")
    return {
        Component.LINE: line,
        Component.SMOOTH: _standardised(waves[:, :SMOOTH_WAVES], shares),
        Component.ROUGH: _standardised(waves[:, SMOOTH_WAVES:], shares),
    }


def _levels(basis: Basis, shares: Floats, cyclic: bool) -> Floats:
    count = len(basis)
    if not cyclic:
        return np.eye(count) - shares / shares.sum()
    orders = np.arange(2, count + 1) // 2
    angles = np.outer(np.arange(count) * 2 * np.pi / count, orders)
    waves = np.cos(angles - np.arange(count - 1) % 2 * np.pi / 2)
    return _standardised(waves / orders, shares)


def _waves(count: int) -> Floats:
    """Cosines that shrink as they quicken, which is a penalty on the steps between knots."""
    orders = np.arange(1, count)
    return np.cos(np.outer(np.arange(count) + 0.5, orders * np.pi / count)) / orders


def _standardised(shapes: Floats, shares: Floats) -> Floats:
    """The shapes centred, and scaled together so that their variances sum to 1.

    The terms count as much as the rows do in that variance, or a rare value would loom too large.
    """
    shares = shares / shares.sum()
    centred = shapes - shares @ shapes
    return centred / np.sqrt(((shares + 1 / len(shares)) / 2 @ centred**2).sum())
