"""The command that would make a choice real."""

import shlex
from typing import Any

from model_store import Version
from scarf_core.certification.limits import LIMITS, Limits
from scarf_core.costs import Costs
from training.cost_flags import REVIEW_SHARES, flags_for, flags_suffice
from training.whatif.sample import LoanSample


class Command:
    """`scarf recalibrate` for a new file, if flags can say all it needs. Otherwise `scarf train`.

    `book` and `repeated` are flags: the terms of the loans, and those that both commands share.
    """

    def __init__(
        self,
        version: Version,
        sample: LoanSample,
        costs: Costs,
        limits: Limits,
        book: dict[str, Any],
        repeated: dict[str, Any],
    ) -> None:
        current, schema = version.model.layer.costs, version.model.schema
        self._current = _flags(current, version.summary.certificate.asked)
        self._costs, self._repeated = costs, repeated
        loans = version.held_out_loans
        self._revises = None
        if (
            loans
            and (len(loans.certification) or not limits.given)
            and flags_suffice(current, costs)
        ):
            self._revises = [version.summary.provenance.source, "--version", version.name]
        recalibrates = (
            sample.is_new
            and sample.sampling == 1
            and book.get("group") == schema.group
            and flags_suffice(current, costs)
            # A child inherits its parent's limits, and no flag drops one.
            and version.summary.certificate.limits.keys() <= limits.given.keys()
        )
        if recalibrates:
            self._start = ["recalibrate", sample.file or "", "--version", version.name]
            self._start += ["--sample", "all_applicants"]
            self._book = {name: book.get(name) for name in ("loss_given_default", "as_of")}
            self._book["outcome_horizon_days"] = book.get("horizon_days")
            self.note = "If the file holds only loans that were approved, leave out --sample."
            return
        has_loans = sample.file and sample.loans.labels is not None
        table = sample.file if has_loans else version.summary.provenance.source
        if not has_loans:  # how another file was read says nothing of the training table
            kept = ("store", *REVIEW_SHARES)
            self._repeated = {name: repeated[name] for name in kept if name in repeated}
        self._start = ["train", table or "", "--target", schema.target]
        if imported := version.validation.get("imported"):  # or the command would fit a new model
            self._start += ["--model", imported["source"], "--model-score", imported["column"]]
            self._start += as_flags({"fitted_until": imported.get("fitted_until")})
        self._start += ["--with-ledger"] * (version.summary.certificate.sample == "ledger")
        self._start += [part for name in schema.protected for part in ("--protected", name)]
        self._start += [part for name in schema.allowed_traits for part in ("--allow-trait", name)]
        self._book = {"amount": schema.amount, "loss": schema.loss} | book
        incumbent = version.validation.get("diagnostics", {}).get("incumbent")
        self._book["incumbent"] = incumbent and incumbent["column"]  # or it would become a feature
        self.note = f"Add any other flags, and the --config, with which {version.name} was trained."
        if not flags_suffice(Costs.default(len(schema.classes)), costs):
            self.note += " A cost matrix, and costs that are shares of the amount, go in that file."

    @property
    def cutoffs_note(self) -> str:
        stricter = "A revision's test is stricter than the one that is forecast here."
        return self.note if self._revises is None else stricter

    def of_cutoffs(self, limits: Limits, cutoffs: dict[str, float]) -> str:
        """`scarf revise` where it can be, since a new model would move every probability."""
        if self._revises is None:
            return self.of(limits, cutoffs)
        flags = {n: x for n, x in _flags(self._costs, limits).items() if x != self._current.get(n)}
        store = {"store": self._repeated.get("store")}
        return _spelt(["revise", *self._revises], flags | cutoffs | store)

    def of(self, limits: Limits, cutoffs: dict[str, float] | None = None) -> str:
        usual = _flags(Costs.default(2), Limits())
        # A flag at its default is written only if the version has another value.
        flags = {
            name: value
            for name, value in _flags(self._costs, limits).items()
            if name.startswith("cost_") or not value == usual[name] == self._current[name]
        }
        return _spelt(self._start, self._book | flags | (cutoffs or {}) | self._repeated)


def as_flags(flags: dict[str, Any]) -> list[str]:
    words = []
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [given] * (given is not None):
            text = f"{value:.10g}" if isinstance(value, float) else str(value)
            words += [f"--{name.replace('_', '-')}", *[text] * (value is not True)]
    return words


def _spelt(start: list[str], flags: dict[str, Any]) -> str:
    return shlex.join(["scarf", *start, *as_flags(flags)])


def _flags(costs: Costs, limits: Limits) -> dict[str, float | None]:
    limit_flags = {name: getattr(limits, name) for name in (*LIMITS, "confidence", "stress")}
    return flags_for(costs) | limit_flags
