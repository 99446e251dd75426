"""When two spellings are one value, in files and requests alike."""

import difflib
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Sequence

_PADDED_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))\.(\d*?)0*", re.ASCII)
_WHOLE = re.compile(r"(?=.*[.,e])\+?(?=[\d.,])(\d*)(?:\.0+|,00?)?(?:e[+-]?0+)?", re.ASCII)
_WORD_BREAK = re.compile(
    r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)"
)
# Unicode's default ignorable code points, such as the zero-width space and the soft hyphen.
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)
# Spreadsheets write true and false in the language of whoever saves them.
TRUTHS = dict.fromkeys(
    ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True
) | dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"), False)
MISSING_WORDS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"}
    | {"none", "missing", "unknown", "(blank)", "not available", "not applicable", "n/d", "k.a."}
    | {"?", "??", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
)


def _folded(text: str) -> str:
    visible = text if text.isascii() else _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFKC", visible).casefold()


def text_key(value: str | float | bool) -> str:
    """The spelling by which categories are compared.

    Case, spacing, invisible characters and Unicode form do not count, and 2, 2.0 and "2" are one.
    "02" is another.
    """
    text = " ".join(_folded(str(value)).split())
    if padded := _PADDED_DECIMAL.fullmatch(text):
        whole, fraction = padded.groups()
        return f"{whole}.{fraction}" if fraction else whole
    return text


def label_key(value: str | float | bool) -> str:
    """As `text_key`, for outcomes. `.00` is 0 too, and `1,00` and `1e0` are 1."""
    key = text_key(value)
    return (whole[1] or "0") if (whole := _WHOLE.fullmatch(key)) else key


def are_truths(keys: Collection[str]) -> bool:
    """Whether these are only true and false. A letter may be a code, as in F, N or in Y, N, T."""
    if not keys or not all(key in TRUTHS for key in keys):
        return False
    if not any(len(key) == 1 and key.isalpha() for key in keys):
        return True
    initials = {key[0] for key in keys}
    pairs = [used for pair in ("yn", "tf", "10") if (used := initials.intersection(pair))]
    return len(pairs) == 1 or all(len(used) == 2 for used in pairs)


def float32_forms(codes: Collection[float]) -> dict[float, float]:
    """Each code under the other numbers that a float32 makes of it: its cast, and its print."""
    forms = {}
    for code, cast in zip(codes, array("f", codes), strict=True):
        prints = (float(f"{cast:.{digits}g}") for digits in range(1, 10))
        forms[cast] = forms[next((p for p in prints if array("f", [p])[0] == cast), cast)] = code
    return {form: code for form, code in forms.items() if form not in codes and abs(form) < 1e39}


def name_key(name: str) -> str:
    """The spelling by which names are compared: case, spaces and underscores do not count."""
    return "".join(_folded(name).replace("_", " ").split())


def find_column(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself, or else the only one that differs in case, spaces or underscores."""
    alike = [name for name in names if name_key(name) == name_key(wanted)]
    return wanted if wanted in alike else alike[0] if len(alike) == 1 else None


def name_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD_BREAK.split(name) if word]


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name of which `name` is a misspelling or a part, if there is one."""
    wanted, by_key = name[:100].casefold(), {other.casefold(): other for other in known}
    close = difflib.get_close_matches(wanted, by_key, n=1, cutoff=0.7)
    close += sorted((key for key in by_key if len(wanted) > 3 and wanted in key), key=len)
    return by_key[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question to add to a message, or nothing."""
    nearest = nearest_name(name, known)
    return "" if nearest is None else f" Did you mean {nearest[:100]!r}?"


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def printable(text: str) -> str:
    """With escapes for whatever could break a line or steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
