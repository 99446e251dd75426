"""Finds an application's columns in the nested document that a lender's system sends."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scarf_core.errors import FeatureError, SettingsError

DEEPEST = 32  # levels of objects and lists, in a path or in a request's features
LAST_ITEM = 999

Path = tuple[str | int, ...]  # keys of objects, and places in lists
Tree = dict[str | int, "str | Tree"]  # each branch ends in a column's name

_KEY = r"[^.\[\]`]+|`[^`]+`"
_STEP = re.compile(rf"\[(\d+)\]|({_KEY})")
_PATH = re.compile(rf"({_KEY})(\.({_KEY})|\[\d{{1,9}}\])*", re.ASCII)


def read_path(column: str, written: str) -> Path:
    if not _PATH.fullmatch(written):
        raise SettingsError(
            f"[sources] gives {column!r} the path {written[:100]!r}, which cannot be read. Write "
            "it like applicant.incomes[0].annual, with backticks round a key that has a dot."
        )
    path = tuple(int(at) if at else key.strip("`") for at, key in _STEP.findall(written))
    if len(path) > DEEPEST or any(isinstance(step, int) and step > LAST_ITEM for step in path):
        raise SettingsError(
            f"[sources] gives {column!r} a path of over {DEEPEST} steps, or a place past "
            f"{LAST_ITEM} in a list."
        )
    return path


def path_text(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s[:100]}" for s in path)[1:]


class Sources:
    """`tree` has the place of every column. One without a path stands at the top, by its name."""

    def __init__(self, paths: Mapping[str, str], columns: Collection[str]) -> None:
        self.paths = {name: read_path(name, paths[name]) for name in columns if name in paths}
        self.tree: Tree = {name: name for name in columns if name not in paths}
        for name, path in self.paths.items():
            self._plant(name, path)
        self._columns = frozenset(columns)
        self._roots = {str(path[0]) for path in self.paths.values()}
        for name, path in self.paths.items():
            if len(path) == 1 and path[0] != name and path[0] in self._columns:
                raise _clash(name, str(path[0]))

    def is_nested(self, document: Mapping[str, Any]) -> bool:
        """Otherwise it names each column as a file does."""
        return any(
            root not in self._columns or type(document[root]) in (dict, list)
            for root in self._roots
            if root in document
        )

    def gather(self, document: Mapping[str, Any]) -> tuple[dict[str, Any], list[Path]]:
        """The values by column, and the places of the fields that are no column's."""
        found: dict[str, Any] = {}
        extras: list[Path] = []
        _gather(self.tree, document, (), found, extras)
        return found, extras

    def nested(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The document that holds these columns."""
        document: dict[str, Any] = _nested(self.tree, values)
        return document

    def _plant(self, name: str, path: Path) -> None:
        branch = self.tree
        for depth, step in enumerate(path, 1):
            is_unlike = any(type(other) is not type(step) for other in list(branch)[:1])
            if is_unlike or (step in branch and depth == len(path)):
                raise _clash(name, next(_columns_in(branch.get(step, branch))))
            inner = branch.setdefault(step, name if depth == len(path) else {})
            if isinstance(inner, dict):
                branch = inner
            elif inner != name:
                raise _clash(name, inner)


def _gather(tree: Tree, node: Any, path: Path, found: dict[str, Any], extras: list[Path]) -> None:
    is_list = type(next(iter(tree))) is int
    if not isinstance(node, list | dict) or isinstance(node, list) != is_list:
        place, wanted = path_text(path), "a list" if is_list else "an object"
        raise FeatureError(place, f"{place!r} is not {wanted}. Send one, or null if there is none.")
    for key, value in enumerate(node) if isinstance(node, list) else node.items():
        branch = tree.get(key)
        if type(branch) is str:
            found[branch] = value
        elif branch is None:
            extras.append((*path, key))
        elif value is not None:
            _gather(branch, value, (*path, key), found, extras)  # type: ignore[arg-type]


def _nested(branch: "str | Tree", values: Mapping[str, Any]) -> Any:
    if isinstance(branch, str):
        return values[branch]
    parts = {
        key: _nested(inner, values)
        for key, inner in branch.items()
        if any(name in values for name in _columns_in(inner))
    }
    places = [key for key in parts if isinstance(key, int)]
    return [parts.get(at) for at in range(max(places) + 1)] if places else parts


def _columns_in(branch: "str | Tree") -> Iterator[str]:
    if isinstance(branch, str):
        yield branch
    else:
        for inner in branch.values():
            yield from _columns_in(inner)


def _clash(name: str, other: str) -> SettingsError:
    return SettingsError(
        f"[sources] puts {name!r} where it clashes with the column {other!r}. Give each column a "
        "place of its own."
    )
