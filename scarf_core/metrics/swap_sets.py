"""Swap sets: how two ways of deciding treat the same applicants, and how each group turned out."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.costs import LARGEST_SUM
from scarf_core.metrics.performance import rate
from scarf_core.schema import BAD, GOOD

UNKNOWN = -1  # in place of an outcome


class SwapSets:
    """A tally of fixed size, filled a batch at a time. A is the old way, and B the new.

    `counts[a, b, outcome]` follows `actions`, which are a schema's: one for each class, then refer.
    Its last outcome is the unknown one.
    """

    def __init__(self, actions: tuple[str, ...]) -> None:
        self.actions = actions
        self.counts = np.zeros((len(actions),) * 3, np.int64)
        self.amounts: Floats | None = None

    def add(
        self, a: Ints, b: Ints, outcomes: Ints | None = None, amounts: Floats | None = None
    ) -> Self:
        """`a` and `b` index the actions, and `outcomes` the classes. Invalid amounts count as 0."""
        outcomes = np.full(len(a), UNKNOWN) if outcomes is None else outcomes
        np.add.at(self.counts, (a, b, outcomes), 1)
        if amounts is not None:
            lent = np.zeros(self.counts.shape[:2])
            np.add.at(lent, (a, b), np.where((amounts >= 0) & (amounts <= LARGEST_SUM), amounts, 0))
            self.amounts = lent if self.amounts is None else self.amounts + lent
        return self

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def changed(self) -> int:
        return self.rows - int(np.trace(self.counts).sum())

    def describe(self) -> dict[str, Any]:
        """As in docs/reference/comparison.md. Only two classes have `groups` and bad rates."""
        a, b = np.indices(self.counts.shape[:2])
        by_a, by_b = a == GOOD, b == GOOD
        groups = {
            "gain_approval": ~by_a & by_b,
            "lose_approval": by_a & ~by_b,
            "approved_by_both": by_a & by_b,
            "approved_by_neither": ~by_a & ~by_b,
            "approved_by_a": by_a,
            "approved_by_b": by_b,
        }
        return {
            "rows": self.rows,
            "changed": self.changed,
            "cells": [
                {"a": was, "b": now, **self._group((a == row) & (b == column))}
                for row, was in enumerate(self.actions)
                for column, now in enumerate(self.actions)
            ],
            "groups": {
                name: self._group(cells) for name, cells in groups.items() if self._is_binary
            },
        }

    @property
    def _is_binary(self) -> bool:
        return len(self.actions) == 3

    def _group(self, cells: Bools) -> dict[str, Any]:
        outcomes = self.counts[cells].sum(axis=0).tolist()
        known = sum(outcomes[:UNKNOWN])
        return {
            "count": sum(outcomes),
            "outcomes": known,
            "bad_rate": asdict(rate(outcomes[BAD], known)) if known and self._is_binary else None,
            "amount": None if self.amounts is None else float(self.amounts[cells].sum()),
        }
