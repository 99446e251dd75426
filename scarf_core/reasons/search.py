"""Picks the groups of features that add most to an applicant's risk."""

import numpy as np

from scarf_core.arrays import Floats, Ints
from scarf_core.arrays.compiler import kernel

MOST_REASONS = 4
# A later reason must matter by itself, in log odds, and beside the first.
LEAST_HARM, LEAST_SHARE = 0.02, 0.05


@kernel
def leading_features(harms: Floats, column_features: Ints, feature_groups: Ints) -> Ints:
    """For each row's worst groups, the member that does most harm. (n, reasons), padded with -1.

    `harms` is a family's attribution, (n, encoded columns).
    """
    picks = np.full((len(harms), MOST_REASONS), -1)
    of_feature, of_group = np.empty(len(feature_groups)), np.empty(feature_groups.max() + 1)
    for row in range(len(harms)):
        of_feature[:], of_group[:] = 0.0, 0.0
        for column, feature in enumerate(column_features):
            of_feature[feature] += harms[row, column]
            of_group[feature_groups[feature]] += harms[row, column]
        least = 0.0
        for place in range(MOST_REASONS):
            worst, most = of_group.argmax(), 0.0
            if not of_group[worst] > least:
                break
            for feature, group in enumerate(feature_groups):
                if group == worst and of_feature[feature] > most:
                    picks[row, place], most = feature, of_feature[feature]
            least = max(least, LEAST_HARM, LEAST_SHARE * of_group[worst])
            of_group[worst] = 0.0
    return picks
