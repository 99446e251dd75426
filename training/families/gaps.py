"""Learns which gaps training hardly saw, and asks the model which values they might hide."""

from collections.abc import Iterator

import numpy as np

from scarf_core.arrays import Bools, Floats
from scarf_core.errors import DataError, SettingsError
from scarf_core.families.base import Family
from scarf_core.features.gaps import GapCheck
from scarf_core.policy.calibration import finite_log_odds
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import BAD, UNSEEN, Schema
from scarf_core.spelling import suggestion
from training.data.familiar import familiar_count
from training.data.names import NameIndex
from training.families.base import FittingRows
from training.settings import Settings

MOST_SCORED_ROWS = 40_000  # shared among the features
MOST_PROBED_ROWS, MOST_STEPS = 100, 16
MOST_VALUES = 5  # kept for one feature
LEAST_GAIN = 0.01  # in mean log odds, for which a further value is kept


def harmless_gaps(schema: Schema, settings: Settings) -> Bools:
    """Which features `may_be_missing` names."""
    names = [feature.name for feature in schema.features]
    index, named = NameIndex(names), set()
    for pattern in settings.may_be_missing:
        try:
            named.update(index.matching(pattern, "may_be_missing"))
        except DataError:
            raise SettingsError(
                f"may_be_missing names {pattern[:100]!r}, which fits no feature of the model."
                + (suggestion(pattern, names) or " `scarf inspect` shows each column's role.")
            ) from None
    return np.array([name in named for name in names])


def fit_gap_check(data: FittingRows, family: Family, harmless: Bools) -> GapCheck:
    encoder, count = data.encoder, data.encoder.feature_count
    enough = familiar_count(len(data.rows))
    familiar = (data.encoded == 1).sum(axis=0) >= enough  # read for the flag columns only
    flags = [(column, 1.0) for column in range(count, encoder.flags_end) if not familiar[column]]
    flags += [
        (int(encoder.gap_columns[feature]), -1.0)
        for feature in np.flatnonzero(encoder.is_category)
        if _new_levels(data.rows[:, feature]) < enough
    ]
    flags = [flag for flag in flags if not harmless[encoder.column_features[flag[0]]]]
    columns = np.array([column for column, _ in flags], np.int64)
    behind = list(_gaps_behind(data, harmless, enough))
    checked = sorted({*encoder.column_features[columns].tolist(), *(at for at, _, _ in behind)})

    adverse, harms, others = np.zeros(count), np.zeros(count), []
    allowance = MOST_SCORED_ROWS // max(len(checked), 1)
    for feature in checked:
        values = _candidates(data, feature, familiar, int(np.clip(allowance // 32, 2, MOST_STEPS)))
        rows = data.rows[: np.clip(allowance // len(values), 2, MOST_PROBED_ROWS)]
        trials = np.tile(rows, (len(values) + 1, 1))
        trials[len(rows) :, feature] = values.repeat(len(rows))
        risks = family.predict(encoder.encode(trials)[0]).raw[:, BAD].reshape(-1, len(rows))
        log_odds = finite_log_odds(risks)
        (harms[feature], first), *further = _riskiest(log_odds[1:] - log_odds[0])
        adverse[feature] = values[first]
        others += [(gain, feature, values[at]) for gain, at in further]
    others.sort(key=lambda other: -other[0])
    return GapCheck(
        flags=columns,
        signs=np.array([sign for _, sign in flags], float),
        adverse=adverse,
        harms=harms,
        other_features=np.array([feature for _, feature, _ in others], np.int64),
        other_values=np.array([value for _, _, value in others], float),
        input_gaps=np.array([gap[:2] for gap in behind], np.int64).reshape(-1, 2),
        input_codes=np.array([code for _, _, code in behind], float),
    )


def _gaps_behind(
    data: FittingRows, harmless: Bools, enough: float
) -> Iterator[tuple[int, int, float]]:
    """Each derived feature, with the position and code of each unfamiliar gap in its inputs."""
    schema, count = data.schema, len(harmless)
    for name, inputs in Formulas(schema).inputs.items():
        if (feature := schema.positions[name]) >= count or harmless[feature]:
            continue
        for at in sorted(schema.positions[given] for given in inputs if given in schema.sent):
            column, is_category = data.rows[:, at], schema.inputs[at].kind == "category"
            seen = {np.nan: np.isnan(column).sum()}
            seen |= {code: np.sum(column == code) for code in schema.inputs[at].special_codes}
            if is_category and schema.is_closed(schema.inputs[at]):
                seen[UNSEEN] = np.sum(column == UNSEEN)
            if not (at < count and harmless[at]):
                yield from ((feature, at, code) for code, rows in seen.items() if rows < enough)


def _new_levels(column: Floats) -> int:
    """Good and Turing: new levels turn up about as often as levels seen only once."""
    once = np.bincount(column[column >= 0].astype(int)) == 1
    return int(once.sum() + (column < 0).sum())


def _candidates(data: FittingRows, feature: int, familiar: Bools, steps: int) -> Floats:
    """Coded values from end to end of the feature's scale, and its familiar gaps."""
    encoder = data.encoder
    values, scores = encoder.knots_of(feature)
    if len(values) > 2 * steps:
        order = np.argsort(scores, kind="stable")
        # Even steps reach the rare values, and quantiles the common ones.
        even = np.linspace(scores.min(), scores.max(), steps)
        common = np.quantile(data.encoded[:, feature], (np.arange(steps) + 0.5) / steps)
        places = np.searchsorted(scores[order], np.append(even, common)).clip(max=len(values) - 1)
        values = values[order[np.unique(places)]]
    codes = slice(*encoder.code_starts[feature : feature + 2])
    missing = [np.nan] if familiar[encoder.gap_columns[feature]] else []
    return np.concatenate(
        [values, encoder.codes[codes][familiar[encoder.code_columns[codes]]], missing]
    )


def _riskiest(rises: Floats) -> Iterator[tuple[float, int]]:
    """From (values, rows): in turn, the value that adds most to each row's highest risk so far."""
    first = int(rises.mean(axis=1).argmax())
    highest = rises[first]
    yield float(highest.mean()), first
    for _ in range(MOST_VALUES - 1):
        gains = (rises - highest).clip(0).mean(axis=1)
        best = int(gains.argmax())
        if gains[best] < LEAST_GAIN:
            return
        yield float(gains[best]), best
        highest = np.maximum(highest, rises[best])
