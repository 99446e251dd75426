"""Which way each derived field can move when one of its inputs rises, judged from its formula."""

from collections.abc import Collection

from scarf_core.rules import program as op
from scarf_core.rules.compiler import Compiler
from scarf_core.rules.program import Program
from scarf_core.schema import Schema

# The signs that a value or a slope can have, as bits. Zero has neither.
UP, DOWN, EITHER = 1, 2, 3


def slopes(schema: Schema, rising: str, never_negative: Collection[str]) -> dict[str, int]:
    """Errs toward `EITHER`, as for `a / (a + b)`, where no single step shows the way."""
    program = Program()
    compiler = Compiler(schema, program)
    start = compiler.values(schema.inputs[schema.positions[rising]])
    steps = list(program.steps)
    signs: list[int] = []
    moves: list[int] = []
    for operation, first, second, third in steps:
        if operation == op.COLUMN:
            sign, move = UP if schema.inputs[first].name in never_negative else EITHER, 0
        elif operation == op.CONSTANT:
            value = program.constants[first]
            sign, move = UP * (value > 0) | DOWN * (value < 0), 0
        elif operation in (op.GAP, op.IS_GAP):
            sign, move = UP * (operation == op.IS_GAP), 0
        elif operation == op.IF:
            jumps = moves[first] and steps[second].operation != op.GAP
            sign = signs[second] | signs[third]
            move = EITHER if jumps else moves[second] | moves[third]
        elif operation == op.AMONG:
            sign, move = UP, EITHER if moves[first] else 0
        else:
            sign, move = _step(operation, signs[first], moves[first], signs[second], moves[second])
        signs.append(sign)
        moves.append(UP if len(moves) == start else move)
    return {name: moves[step] for name, step in compiler.derived.items()}


def _step(
    operation: int, left: int, left_move: int, right: int, right_move: int
) -> tuple[int, int]:
    if operation in (op.MULTIPLY, op.DIVIDE):
        if operation == op.DIVIDE:  # by a number that may pass through zero
            right_move = EITHER if right == EITHER and right_move else _times(DOWN, right_move)
        return _times(left, right), _times(left_move, right) | _times(left, right_move)
    joint = left_move | right_move
    return {
        op.NEGATE: (_times(DOWN, left), _times(DOWN, left_move)),
        op.NOT: (UP, _times(DOWN, left_move)),
        op.AND: (UP, joint),
        op.ADD: (left | right, joint),
        op.MAXIMUM: ((left | right) & UP | left & right & DOWN, joint),
        op.LESS: (UP, _times(DOWN, left_move) | right_move),
        op.EQUAL: (UP, EITHER if joint else 0),
    }[operation]


def _times(first: int, second: int) -> int:
    flipped = first >> 1 | (first & UP) << 1
    return (first if second & UP else 0) | (flipped if second & DOWN else 0)
