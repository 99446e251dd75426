"""The ways in which an id may be capitalised, so that a search needs no index of its own."""

import re
from itertools import islice, product

_MOST = 1024


def capitalisations(text: str) -> set[str]:
    """Every way for up to ten letters. With more, each word is as typed, small, large or titled."""
    has_few = 2 ** sum(map(str.isalpha, text)) <= _MOST
    parts = list(text) if has_few else re.findall(r"[^\W\d_]+|.", text, re.DOTALL)
    forms = (
        dict.fromkeys((part, part.lower(), part.upper(), part.title())) for part in reversed(parts)
    )
    mixed = ("".join(reversed(chosen)) for chosen in islice(product(*forms), _MOST))
    # An id such as APP-3f2a... has one case for its prefix, and another for the rest.
    head = re.match(r"[^\W\d_]*", text)[0]  # type: ignore[index]
    cases, rest = (str.lower, str.upper, str.title), text.removeprefix(head)
    return {*mixed, *(first(head) + second(rest) for first, second in product(cases, cases))}
