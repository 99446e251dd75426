"""The steps into which rules and formulas are compiled, and the kernel that runs them.

A test is 1 if it holds and 0 if it fails. NaN is unsettled, and `AND` treats it as SQL treats null.

Each result carries a bound on how far binary rounding has moved it from the decimal result. Two
sides that differ by no more than their bounds are equal, so 910 is exactly 35% of 2,600.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.compiler import kernel

# The operands of these are a column, a place among the constants, and an obstacle.
COLUMN, CONSTANT, GAP = range(3)
# The operands of these are earlier steps. `AMONG` has one, and then a slice of the constants.
IS_GAP, IF, AMONG, NEGATE, NOT, AND, ADD, MULTIPLY, DIVIDE, MAXIMUM, LESS, EQUAL = range(3, 15)

# Why a result is unsettled, as bits.
MISSING_VALUE, UNKNOWN_VALUE, DIVISION_BY_ZERO, OVERFLOW = 1, 2, 4, 8
UNDEFINED = DIVISION_BY_ZERO | OVERFLOW

ROUNDING = 1.12e-16  # just over half the relative step between floats


class Step(NamedTuple):
    operation: int
    first: int
    second: int
    third: int


class Program:
    """A step is named by its place in `steps`. One that is asked for twice is run once."""

    def __init__(self) -> None:
        self.steps: dict[Step, int] = {}
        self.constants: list[float] = []
        self._slices: dict[tuple[float, ...], tuple[int, int]] = {}

    def add(self, operation: int, first: int, second: int | None = None, third: int = 0) -> int:
        step = Step(operation, first, first if second is None else second, third)
        return self.steps.setdefault(step, len(self.steps))

    def constant(self, value: float) -> int:
        return self.add(CONSTANT, self._slice([value])[0])

    def among(self, step: int, values: Iterable[float]) -> int:
        return self.add(AMONG, step, *self._slice(values))

    def either(self, first: int, second: int) -> int:
        return self.add(NOT, self.add(AND, self.add(NOT, first), self.add(NOT, second)))

    def finished(self, outputs: Sequence[int]) -> "Runner":
        steps = np.array(list(self.steps), np.int64).reshape(-1, len(Step._fields))
        return Runner(steps, np.array(self.constants, np.float64), np.array(outputs, np.int64))

    def _slice(self, values: Iterable[float]) -> tuple[int, int]:
        ordered, start = tuple(sorted(values)), len(self.constants)
        if ordered not in self._slices:
            self._slices[ordered] = start, start + len(ordered)
            self.constants += ordered
        return self._slices[ordered]


class Runner(NamedTuple):
    steps: Ints
    constants: Floats
    outputs: Ints

    def run(self, rows: Floats) -> tuple[Floats, Ints]:
        """For each coded row and output: its value, and the obstacles if that is NaN."""
        return _run(np.require(rows, np.float64, ("C", "W")), *self)


@kernel
def _run(rows: Floats, steps: Ints, constants: Floats, outputs: Ints) -> tuple[Floats, Ints]:
    results = np.empty((len(rows), len(outputs)))
    found = np.empty((len(rows), len(outputs)), np.int64)
    values, bounds = np.empty(len(steps)), np.empty(len(steps))
    obstacles = np.empty(len(steps), np.int64)
    for row in range(len(rows)):
        for at in range(len(steps)):
            operation, first, second = steps[at, 0], steps[at, 1], steps[at, 2]
            value, bound, obstacle = np.nan, 0.0, 0
            if operation == COLUMN:
                value, obstacle = rows[row, first], MISSING_VALUE
            elif operation == CONSTANT:
                value = constants[first]
            elif operation == GAP:
                obstacle = first
            elif operation == IS_GAP and not obstacles[first] & UNKNOWN_VALUE:
                value = 1.0 if obstacles[first] else 0.0
            elif operation == AND and (values[first] == 0 or values[second] == 0):
                value = 0.0
            elif operation in (IF, AMONG) and obstacles[first]:
                obstacle = obstacles[first]
            elif operation == IF:
                chosen = second if values[first] else steps[at, 3]
                value, bound, obstacle = values[chosen], bounds[chosen], obstacles[chosen]
            elif operation == AMONG:
                value = _is_among(values[first], bounds[first], constants, second, steps[at, 3])
            elif obstacles[first] or obstacles[second]:
                obstacle = obstacles[first] | obstacles[second]
            elif operation == DIVIDE and abs(values[second]) <= bounds[second]:
                obstacle = DIVISION_BY_ZERO
            else:
                sides = values[first], bounds[first], values[second], bounds[second]
                (value, bound), obstacle = _apply(operation, *sides), OVERFLOW
            values[at], bounds[at] = value, bound if bound < np.inf else 0.0
            obstacles[at] = obstacle if np.isnan(value) else 0
        for at in range(len(outputs)):
            results[row, at], found[row, at] = values[outputs[at]], obstacles[outputs[at]]
    return results, found


@kernel
def _apply(
    operation: int, left: float, left_bound: float, right: float, right_bound: float
) -> tuple[float, float]:
    if operation == NEGATE:
        return -left, left_bound
    if operation == NOT:
        return 1.0 - left, 0.0
    if operation == AND:
        return 1.0, 0.0
    if operation == MAXIMUM:
        return max(left, right), max(left_bound, right_bound)
    if operation in (LESS, EQUAL):
        is_tie = _is_tie(left, left_bound, right, right_bound)
        holds = is_tie if operation == EQUAL else left < right and not is_tie
        return 1.0 if holds else 0.0, 0.0
    # An operand was rounded once more than its bound says: when it was read, or worked out.
    left_bound += ROUNDING * abs(left)
    right_bound += ROUNDING * abs(right)
    if operation == ADD:
        return left + right, left_bound + right_bound
    if operation == MULTIPLY:
        return left * right, left_bound * (abs(right) + right_bound) + right_bound * abs(left)
    return left / right, (left_bound + right_bound * abs(left / right)) / abs(right)


@kernel
def _is_tie(left: float, left_bound: float, right: float, right_bound: float) -> bool:
    """Numbers that were only read keep their decimal order, so they need no slack."""
    slack = left_bound + right_bound + ROUNDING * (abs(left) + abs(right))
    return left == right or (left_bound + right_bound > 0 and abs(left - right) <= slack < np.inf)


@kernel
def _is_among(value: float, bound: float, constants: Floats, low: int, high: int) -> float:
    while low < high:
        middle = (low + high) >> 1
        if _is_tie(value, bound, constants[middle], 0.0):
            return 1.0
        low, high = (middle + 1, high) if constants[middle] < value else (low, middle)
    return 0.0
