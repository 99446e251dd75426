"""What the lender wrote, and what it makes of coded rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from scarf_core import causes
from scarf_core.arrays import Bools, Floats, Ints
from scarf_core.errors import SettingsError
from scarf_core.rules import program as op
from scarf_core.rules.compiler import Compiler, position_of
from scarf_core.rules.program import Program
from scarf_core.rules.syntax import Expression, parse
from scarf_core.schema import MAX_TEXT_LENGTH, Schema

MOST_RULES = 200
_CODE = re.compile(r"\w[\w.:/ -]{0,63}")
_TEXT = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff]{{1,{MAX_TEXT_LENGTH}}}")


@dataclass(frozen=True)
class Rule:
    """An application of which `when` holds is declined or referred, with `text` as the reason.

    Nobody may overturn the decline of a rule that is `final`.
    """

    code: str
    when: str
    action: Literal["decline", "refer"]
    text: str
    final: bool = False

    def __post_init__(self) -> None:
        if not _CODE.fullmatch(self.code):
            raise SettingsError(
                f"The rule code {self.code[:70]!r} cannot be used. Write up to 64 letters, digits "
                "or underscores, such as MIN_AGE."
            )
        if self.action not in ("decline", "refer"):
            raise SettingsError(f"Rule {self.code} must decline or refer. A rule never approves.")
        if self.final and self.action != "decline":
            raise SettingsError(f"Rule {self.code} refers to a person, so it cannot be final.")
        if not (self.text.strip() and _TEXT.fullmatch(self.text)):
            raise SettingsError(
                f"Rule {self.code} needs a text for the applicant, on one line of at most "
                f"{MAX_TEXT_LENGTH:,} characters."
            )
        _ = self.condition

    @cached_property
    def condition(self) -> Expression:
        return parse(f"Rule {self.code}", self.when)


@dataclass(frozen=True)
class CreditPolicy:
    """An application that lacks one of the `required` columns is referred."""

    rules: tuple[Rule, ...] = ()
    required: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.rules) > MOST_RULES:
            raise SettingsError(f"There are {len(self.rules):,} rules, and {MOST_RULES} may be.")
        for code, count in Counter(rule.code for rule in self.rules).items():
            if count > 1:
                raise SettingsError(f"{count} rules have the code {code}. Give each its own.")

    def __bool__(self) -> bool:
        return bool(self.rules or self.required)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it names, as the lender spelt them."""
        named = (atom.text for rule in self.rules for atom in rule.condition.columns())
        return tuple(dict.fromkeys((*named, *self.required)))

    @property
    def names(self) -> list[str]:
        """A phrase for each rule and each required column, to follow "stopped by"."""
        rules = [f"rule {rule.code}" for rule in self.rules]
        return rules + [f"requiring {name!r}" for name in self.required]

    def codes(self, action: Literal["decline", "refer"]) -> set[str]:
        return {rule.code for rule in self.rules if rule.action == action}

    def without(self, other: "CreditPolicy") -> "CreditPolicy":
        """What may stop an application that `other` lets through."""
        # By the text and not its meaning, since the scores of stored children rest on this.
        same = {rule.condition.source for rule in other.rules}
        return CreditPolicy(
            tuple(rule for rule in self.rules if rule.condition.source not in same),
            tuple(name for name in self.required if name not in other.required),
        )


class Checks(NamedTuple):
    """Of each row: `fired` and `obstacles` by rule, `missing` by required column, `outside` by
    column with a span, and `unknown` by derived feature. A rule is unsettled where it has any of
    the program's obstacles.
    """

    fired: Bools
    obstacles: Ints
    missing: Bools
    outside: Bools
    unknown: Bools

    @property
    def unsettled(self) -> Bools:
        return np.asarray(self.obstacles != 0)

    @property
    def stopped(self) -> Bools:
        return np.asarray(np.hstack(self).any(axis=1))


class Rulebook:
    """A credit policy compiled for one schema, and the `retired` parts of its ancestors' ones.

    It also checks what the model's own gate does not see: the `spanned` columns, and the values
    behind the `derived` features.
    """

    def __init__(
        self, policy: CreditPolicy, schema: Schema, ancestors: Iterable[CreditPolicy] = ()
    ) -> None:
        self.rules = policy.rules
        self._declines = np.array([rule.action == "decline" for rule in self.rules], np.bool_)
        if self._declines.any() and not schema.is_binary:
            raise SettingsError(
                f"Rule {self.rules[self._declines.argmax()].code} declines, which a model of more "
                "than two classes cannot do. Let it refer."
            )
        program = Program()
        compiler, literal = Compiler(schema, program), Compiler(schema, program, as_written=True)
        tests = []
        for rule in self.rules:
            # A guess at a special code must not hide a number on which the rule fires.
            usual, written = compiler.condition(rule.condition), literal.condition(rule.condition)
            fires = program.add(
                op.AND, written, program.add(op.NOT, program.add(op.IS_GAP, written))
            )
            tests.append(usual if usual == written else program.either(usual, fires))
        try:
            required = dict.fromkeys(position_of(schema, name) for name in policy.required)
        except SettingsError as error:
            raise SettingsError(f"The setting required is wrong. {error}") from None
        self.required = tuple(schema.inputs[at].name for at in required)
        tests += [compiler.values(schema.inputs[at]) for at in required]
        derived = [feature for feature in schema.model_inputs if feature.name in schema.formulas]
        self.derived = tuple(feature.name for feature in derived)
        tests += map(compiler.values, derived)
        self.reads, self.unknown_levels = set(compiler.reads), compiler.unknown_levels
        self.listed, self.thresholds = dict(compiler.listed), dict(compiler.thresholds)
        spans = {feature: feature.span for feature in schema.inputs if feature.span}
        self.spanned = tuple(feature.name for feature in spans)
        for feature, span in spans.items():
            value, (low, high) = compiler.values(feature), map(program.constant, span)
            ends = program.add(op.LESS, value, low), program.add(op.LESS, high, value)
            tests.append(program.either(*ends))
        self._runner = program.finished(tests)
        retired = dict.fromkeys(old.without(policy) for old in ancestors)
        self.retired = [Rulebook(old, schema) for old in retired if old]

    @property
    def lineage(self) -> list["Rulebook"]:
        return [self, *self.retired]

    def check(self, rows: Floats) -> Checks:
        values, obstacles = self._runner.run(rows)
        holds, rules, end = values == 1, len(self.rules), len(self.rules) + len(self.required)
        missing = obstacles[:, rules:end] != 0
        spans = end + len(self.derived)
        unknown = obstacles[:, end:spans] & op.UNKNOWN_VALUE != 0
        outside = holds[:, spans:] | (obstacles[:, spans:] & op.UNDEFINED != 0)
        return Checks(holds[:, :rules], obstacles[:, :rules], missing, outside, unknown)

    def gate(self, rows: Floats, checks: Checks) -> Ints:
        """The bits that the rules add to each row's gate."""
        obstacles = np.bitwise_or.reduce(checks.obstacles, axis=1)
        applies = checks.fired.any(axis=1) | (obstacles & ~op.UNKNOWN_VALUE != 0)
        bits = applies * causes.POLICY_RULE
        is_unknown = (obstacles & op.UNKNOWN_VALUE != 0) | checks.unknown.any(axis=1)
        bits |= is_unknown * causes.UNKNOWN_VALUE
        bits |= (checks.fired @ self._declines) * causes.DECLINED_BY_RULE
        bits |= checks.missing.any(axis=1) * causes.REQUIRED_MISSING
        bits |= checks.outside.any(axis=1) * causes.OUT_OF_RANGE
        for old in self.retired:
            bits |= old.check(rows).stopped * causes.STOPPED_BY_ANCESTOR
        return np.asarray(bits)
