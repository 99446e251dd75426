"""The words and lists with which a points table names its bins."""

import ast
import re

from training.data.models.ranges import read_range

BASE, MISSING, ANY_OTHER, SPECIAL_CODE = "base points", "missing", "any other", "special code"
BASE_NAMES = {"basepoints", "basescore", "base", "intercept", "constant"}
GAP_WORDS = {MISSING, "blank", "empty", "null", "nan", "no information"}
OTHER_WORDS = {ANY_OTHER, "all other", "all others", "anything else", "else", "otherwise"}

# As NumPy, pandas and Python print one. Those of pandas have a line before or after.
_LIST = re.compile(r"(?s)(?:<\w+>\s*)?\[(.*?)\](?:\s*(?:Length:|Categories \().*)?")
_ITEM = re.compile(r"""np\.\w+\(|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|([^\s,)]+)""")
_ONWARD = "more|less|fewer|over|under|above|below|higher|lower|greater|older|younger|longer|shorter"
_JOINS = re.compile(rf"(?i)[;|]|, | or (?!(?:{_ONWARD}|larger|smaller|later|earlier)\b)")
SCORECARDPY_JOIN = "%,%"


def listed_levels(text: str) -> list[str] | None:
    """The items of a printed list, such as ['car' 'home'] or [1. 2.]. Raises `ValueError`."""
    if not (found := _LIST.fullmatch(text)):
        return None
    items = [item for item in _ITEM.findall(found[1]) if any(item)]
    if ("", "...") in items:
        raise ValueError("the list was cut short")
    return [ast.literal_eval(quoted) if quoted else bare for quoted, bare in items]


def joined_parts(text: str) -> list[str]:
    """Of a bin such as "own, mortgage" or "< 25 or missing"."""
    joins = r"(?i) or (?=\w+$)" if text.startswith(("[", "(")) else _JOINS
    return [part.strip() for part in re.split(joins, text) if part.strip()]


def level_text(level: str) -> str:
    """The level itself if it can be taken for nothing else, and otherwise a list that holds it."""
    is_plain = re.fullmatch(r"\w[\w /.-]*", level) and len(joined_parts(level)) == 1
    is_a_bin = level in GAP_WORDS | OTHER_WORDS or read_range(level, ".")
    return level if is_plain and not is_a_bin else repr([level])
