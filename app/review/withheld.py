"""What a reviewer must not see: protected columns, and any text that may quote one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from model_store.version import Outline
from scarf_client import Reason


@dataclass(frozen=True)
class Withheld:
    """By the champion, so that protecting a column hides it in older cases too.

    `columns` is None if the champion cannot be read. Any column may then be protected.
    """

    columns: frozenset[str] | None = frozenset()
    modelled: frozenset[str] = frozenset()

    @classmethod
    def by(cls, champion: Outline) -> Self:
        features = frozenset(feature.name for feature in champion.schema.model_inputs)
        return cls(champion.withheld, features)

    def and_by(self, version: Outline | None) -> Self:
        """For the cases that this version decided."""
        if self is NOTHING or self.columns is None or version is None:
            return self
        return replace(self, columns=self.columns | version.withheld)

    def reasons(self, given: Iterable[Reason]) -> list[Reason]:
        return [reason for reason in given if not self.hides_reason(reason.feature)]

    def shown_columns(self, version: Outline | None) -> set[str]:
        if version is None or self.columns is None:
            return set()
        return set(version.schema.columns) - version.withheld - self.columns

    def hides_reason(self, feature: str | None) -> bool:
        """A reason that the champion itself gives is owed to the applicant, so it stays."""
        if feature is None or feature in self.modelled:
            return False
        return self.columns is None or feature in self.columns

    def reason_texts(self, verdict: Mapping[str, Any], reply: Mapping[str, Any]) -> list[str]:
        """A verdict's, with only the code or feature of each that is hidden."""
        given = reply.get("reasons", ())
        hiding = [reason for reason in given if self.hides_reason(reason.get("feature"))]
        hidden = {reason.get(key) for reason in hiding for key in ("code", "feature")}
        worded = zip(verdict["reasons"], verdict["reason_texts"], strict=True)
        return [code if code in hidden else text for code, text in worded]


NOTHING = Withheld()  # for an admin
