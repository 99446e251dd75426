"""--bad and --good, for a file whose outcomes are not spelt as in a model's training table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from scarf_core.errors import SettingsError
from scarf_core.labels import UNDECIDED, label_of
from scarf_core.schema import BAD, GOOD, Schema
from scarf_core.spelling import label_key
from training.data.inference.labels import named_labels


@dataclass(frozen=True)
class NamedLabels:
    goods: tuple[str, ...] = ()
    bads: tuple[str, ...] = ()

    @classmethod
    def of(cls, goods: Iterable[str] | None, bads: Iterable[str] | None) -> "NamedLabels":
        return cls(tuple(goods or ()), tuple(bads or ()))

    def __bool__(self) -> bool:
        return bool(self.goods or self.bads)

    @property
    def leaves_out_others(self) -> bool:
        return bool(self.goods and self.bads)

    def check(self, schema: Schema, written: Iterable[str], column: str) -> None:
        """`written` are the labels that the file has in that column."""
        if self and not schema.is_binary:
            raise SettingsError("--bad and --good are for a model of two classes.")
        named_labels(self.goods, self.bads, Counter(map(label_key, written)), column)

    def class_of(self, schema: Schema, label: str) -> int | None:
        """With only one of the flags, other labels mean what they meant in training."""
        otherwise = None if self.leaves_out_others else schema.class_index(label)
        return self._classes.get(label_key(label), otherwise)

    def meaning(self, schema: Schema, label: str) -> int:
        """As `label_of`, with these flags before the labels of training."""
        if (index := self.class_of(schema, label)) is not None:
            return index
        return UNDECIDED if self.leaves_out_others else label_of(schema, label)

    @cached_property
    def _classes(self) -> dict[str, int]:
        named = ((GOOD, self.goods), (BAD, self.bads))
        return {label_key(label): index for index, labels in named for label in labels}
