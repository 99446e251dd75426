"""Default texts of reasons."""

import re

from scarf_core.features.encoding import MISSING, SPECIAL_CODE, UNSEEN_LEVEL

_WORD_BREAK = re.compile(r"[_\s]+|(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z\d])(?=[A-Z][a-z])")

OUT_OF_RANGE_TEXT = "{name} is far outside the range of past applications"
UNDERIVED_TEXT = "{name} could not be worked out from the values given"
UNUSUAL_TEXT = "{name} is unusual beside the rest of the application"
INVALID_AMOUNT_TEXT = "{name} is missing or not a valid amount"
AMOUNT_TEXT = "{name} is outside what is approved automatically at this level of risk"
HIGHER_TEXT = "{name} is higher than for a typical {peer}"
LOWER_TEXT = "{name} is lower than for a typical {peer}"
HAS_VALUE_TEXT = "{name} has a value, where a typical {peer} has none"
# A rare level is rated near the average, whatever became of its own few loans.
RISKIER_LEVEL_TEXT = '{name} is "{level}", which is rated riskier than "{typical}"'
SAFER_LEVEL_TEXT = '{name} is "{level}", which raises the risk given the rest of the application'
LEVEL_TEXT = '{name} is "{level}", unlike that of a typical {peer}'
STATE_TEXTS = {
    MISSING: "{name} is missing",
    SPECIAL_CODE: "{name} holds a special code in place of a value",
    UNSEEN_LEVEL: "{name} has a value not seen in past applications",
}

# Reasons that name no feature.
HALTED_TEXT = "Automatic decisions are paused"
DECLINED_BEFORE_TEXT = "An underwriter has already declined this application or lowered its amount"
POLICY_TEXT = "The lender's policy does not approve this level of risk automatically"
UNSETTLED_TEXT = "The rule {code} could not be checked, because {why}"

# For letters alone.
TOO_HIGH_TEXT = "{name} is too high, given the rest of the application"
TOO_LOW_TEXT = "{name} is too low, given the rest of the application"
RISKY_LEVEL_TEXT = "{name} is in a category that is rated as riskier than others"
NO_FIGURE_TEXT = "{name} is not available"
UNMET_TEXT = "{name} does not meet our requirements"
LETTER_TEXTS = TOO_HIGH_TEXT, TOO_LOW_TEXT, RISKY_LEVEL_TEXT, NO_FIGURE_TEXT, UNMET_TEXT


def readable(name: str) -> str:
    """`MonthlyIncome` and `monthly_income` both read "Monthly income"."""
    return " ".join(_WORD_BREAK.split(name)).strip().capitalize() or name
