"""Column names: tidying them, matching the user's spelling, and what they suggest."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from scarf_core.errors import DataError
from scarf_core.spelling import listed, name_key, name_words, suggestion

_UNNAMED = re.compile(r"unnamed:?\d+|indexlevel\d+")
_ID_WORDS = frozenset({"id", "uuid", "guid", "identifier", "ssn", "rowid", "loanid", "customerid"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "ref", "reference", "key", "row"})
_BORROWER = (
    "(customer|cust|cliente?|borrower|applicant|member|debtor|obligor|person|user|party|household"
    "|kunden?|cif)"
)
_BORROWER_KEY = re.compile(
    rf"(^|_){_BORROWER}_?(id|uuid|guid|no|nr|num|number|nummer|key|ref|reference|code)$"
    rf"|^id_?{_BORROWER}$|^(customer|client|borrower|cif|ssn)$|(^|_)(account|acct|national|tax)_?id$"
)
_MONEY_WORDS = frozenset(
    {"amount", "amt", "amnt", "income", "salary", "balance", "limit", "price", "value", "debt"}
)


def _pattern_key(name: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def unique_names(header: Sequence[str]) -> list[str]:
    """A blank name becomes `unnamed_3`, and a second `grade` becomes `grade.1`."""
    written = [name or f"unnamed_{place}" for place, name in enumerate(header, 1)]
    reserved = set(written)
    repeats: dict[str, int] = {}
    names = []
    for name in written:
        unique = name
        while name in repeats and unique in reserved:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats.setdefault(name, 0)
        reserved.add(unique)
        names.append(unique)
    return names


def tidy_name(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell.replace("\ufeff", "")).split())


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name_key(name)) is not None


def names_an_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or (words[0] == "id" and len(words) == 2))


def names_a_serial(name: str) -> bool:
    """Weaker than `names_an_id`: `account number` is an id, but `card number` may be a count."""
    words = name_words(name)
    return is_unnamed(name) or words == ["index"] or not _SERIAL_WORDS.isdisjoint(words[-1:])


def names_a_borrower(name: str) -> bool:
    """`customer_id`, `ClientNo` or `id_cliente`, but not `customer_type_id` or `num_customer`."""
    return _BORROWER_KEY.search("_".join(name_words(name))) is not None


def names_money(name: str) -> bool:
    return not _MONEY_WORDS.isdisjoint(name_words(name))


class NameIndex:
    """Finds a table's columns by the user's spelling of their names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._by_key: dict[str, list[str]] = {}
        for name in self._names:
            self._by_key.setdefault(name_key(name), []).append(name)

    def find(self, wanted: str) -> str | None:
        matches = self._by_key.get(name_key(wanted), [])
        if wanted in matches:
            return wanted
        if len(matches) > 1:
            raise DataError(
                f"{wanted!r} could mean any of the columns {listed(matches)}. Rename one of them."
            )
        return matches[0] if matches else None

    def matching(self, pattern: str, asked_by: str) -> list[str]:
        """The column of that name or, if there is none, all that fit it with `*` for any text."""
        if "*" not in pattern or self.find(pattern):
            return [self.require(pattern, asked_by)]
        # Unlike in a name, an underscore counts here: `last_*` must not catch `lastname`.
        wanted = _pattern_key(pattern).replace("[", "[[]").replace("?", "[?]")
        if found := [name for name in self._names if fnmatchcase(_pattern_key(name), wanted)]:
            return found
        raise DataError(f"No column fits the pattern {pattern[:100]!r}, named by {asked_by}.")

    def require(self, wanted: str, asked_by: str) -> str:
        if (name := self.find(wanted)) is None:
            advice = suggestion(wanted, self._names) or (
                " Use a name from the file's header. Only if the file has none, give --no-header."
                + " If they come out garbled, give --encoding." * (not wanted.isascii())
            )
            raise DataError(f"The table has no column {wanted!r}, named by {asked_by}.{advice}")
        return name
