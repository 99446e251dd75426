"""Tells what may stand in an applicant's letter from what only says why a person must look."""

import re

from scarf_core.causes import CAUSES
from scarf_core.features.encoding import UNSEEN_LEVEL
from scarf_core.reasons import wording

# Stored replies hold these texts, so a text that is reworded must stay here in its old form too.
_TEXTS = (
    wording.OUT_OF_RANGE_TEXT,
    wording.UNDERIVED_TEXT,
    wording.UNUSUAL_TEXT,
    wording.AMOUNT_TEXT,
    wording.STATE_TEXTS[UNSEEN_LEVEL],
    wording.HALTED_TEXT,
    wording.DECLINED_BEFORE_TEXT,
    wording.UNSETTLED_TEXT.partition(",")[0],
    r"policy does not approve(?=\W*$| (this|your|it|the (application|loan))\b)",
)
_ROUTING = re.compile(
    "|".join(text.removeprefix("{name} is ").format(name="", code=r"\S+") for text in _TEXTS),
    re.IGNORECASE,
)
_CAUSES = {name.replace("_", " ") for name in (*CAUSES, "policy")}
_CODE, _WORD = re.compile(r"[\w.:-]+", re.ASCII), re.compile(r"[A-Z][a-z]+(-[a-z]+)*\.?")


def is_routing(text: str) -> bool:
    plain = " ".join(text.split())
    return bool(_ROUTING.search(plain)) or plain.lower().rstrip(".") in _CAUSES


def is_raw_code(text: str) -> bool:
    """A lone word counts as a code unless it is written like a sentence, as "Bankruptcy" is."""
    is_code = _CODE.fullmatch(text) and not _WORD.fullmatch(text)
    return bool(is_code) or not any(map(str.isalpha, text))
