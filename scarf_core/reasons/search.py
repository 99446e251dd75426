"""Finds the groups of features whose reset to the reference lowers the risk most."""

import numpy as np

from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.arrays.compiler import kernel
from scarf_core.families.base import Family
from scarf_core.schema import BAD

MOST_REASONS = 4
SHORTLIST = 7  # groups that stay in the running after the first pick
# A later reason must matter by itself and beside the first, or it may be the sketch's noise.
LEAST_GAIN, LEAST_SHARE = 0.005, 0.06
CELLS_AT_ONCE = 1_000_000


def rank_groups(
    family: Family, encoded: Floats, reference: Floats, members: Bools, most: int = MOST_REASONS
) -> Ints:
    """Up to `most` groups for each row, padded with -1. `members` is (groups, width).

    The search is greedy: each pick is the best given those before it, so near-copies of one
    feature do not crowd out the others. With more than two classes, the risk is that of the
    likeliest class being wrong.
    """
    picks = np.full((len(encoded), most), -1)
    step = max(1, CELLS_AT_ONCE // members.size)
    for start in range(0, len(encoded), step):
        current = encoded[start : start + step].copy()
        running = _differing(current, reference, members)
        risks = np.zeros((len(current), 2))  # so far, and the gain that the next pick needs
        for place in range(most):
            trials = _trials(current, reference, members, running, place == 0)
            if not len(trials):
                break
            outcomes = family.sketch(trials)
            _pick(outcomes, place, current, reference, members, running, risks, picks[start:])
    return picks


@kernel
def _differing(current: Floats, reference: Floats, members: Bools) -> Bools:
    running = np.zeros((len(current), len(members)), np.bool_)
    for row in range(len(current)):
        for group in range(len(members)):
            for column in range(len(reference)):
                differs = current[row, column] != reference[column]
                running[row, group] |= members[group, column] & differs
    return running


@kernel
def _trials(
    current: Floats, reference: Floats, members: Bools, running: Bools, with_own: bool
) -> Floats:
    """For each row: itself if asked, then a copy for each running group with that group reset."""
    trials = np.empty((running.sum() + with_own * len(current), len(reference)))
    trial = 0
    for row in range(len(current)):
        if with_own:
            trials[trial] = current[row]
            trial += 1
        for group in range(len(members)):
            if running[row, group]:
                for column in range(len(reference)):
                    reset = members[group, column]
                    trials[trial, column] = reference[column] if reset else current[row, column]
                trial += 1
    return trials


@kernel
def _risk(outcomes: Floats, trial: int) -> float:
    return float(outcomes[trial, BAD] if outcomes.shape[1] == 2 else 1 - outcomes[trial].max())


@kernel
def _pick(
    outcomes: Floats,
    place: int,
    current: Floats,
    reference: Floats,
    members: Bools,
    running: Bools,
    risks: Floats,
    picks: Ints,
) -> None:
    """Reset each row's best group, and keep only a shortlist running."""
    after = np.empty(len(members))
    trial = 0
    for row in range(len(current)):
        if place == 0:
            risks[row, 0] = _risk(outcomes, trial)
            trial += 1
        for group in range(len(members)):
            after[group] = np.inf
            if running[row, group]:
                after[group] = _risk(outcomes, trial)
                trial += 1
        running[row] = False
        best = after.argmin()
        gain = risks[row, 0] - after[best]
        if gain <= risks[row, 1]:
            continue
        if place == 0:
            risks[row, 1] = max(LEAST_GAIN, LEAST_SHARE * gain)
        picks[row, place], risks[row, 0], after[best] = best, after[best], np.inf
        for column in range(len(reference)):
            if members[best, column]:
                current[row, column] = reference[column]
        for _ in range(SHORTLIST - 2 * place):
            runner = after.argmin()
            running[row, runner] |= after[runner] < np.inf
            after[runner] = np.inf
